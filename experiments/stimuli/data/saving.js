// Where answers go. Every save holds all of a person's answers so far, so a later one makes up for a lost one.

const fileName = ({ participant, run }) => `answers-${participant.replace(/[^\w-]/g, "_").slice(0, 60)}-${run}.csv`;

function csvOf(session) {
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const cell = (value) => `"${String(value).replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = rowsOf(session);
  return [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => `${row.map(cell).join(",")}\n`).join("");
}

function download(session) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([csvOf(session)], { type: "text/csv" }));
  link.download = fileName(session);
  link.click();
}

async function post(address, session) {
  const url = new URL(address, location.href);
  url.searchParams.set("file", fileName(session));
  // Plain text needs no preflight, and `keepalive` outlives the tab. Browsers allow it 64 KB in all.
  const body = new Blob([csvOf(session)], { type: "text/plain" });
  const request = { method: "POST", body, keepalive: body.size < 32000, signal: AbortSignal.timeout(20000) };
  const response = await fetch(url, request);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
}

/** Saves one at a time, so that none overtakes a later one. Each resolves to whether it arrived. */
function inTurn(send) {
  let last = Promise.resolve(true);
  let waiting = null;
  const attempt = async (session) => {
    try {
      await send(session);
      return true;
    } catch (error) {
      console.warn(error);
      return false;
    }
  };
  let unsaved = null;
  addEventListener("pagehide", () => unsaved && attempt(unsaved));
  return (session) => {
    unsaved = session;
    if (waiting === session) return last;
    waiting = session;
    last = last.then(async () => {
      waiting = null;
      const arrived = await attempt(session);
      if (arrived && !waiting) unsaved = null;
      return arrived;
    });
    return last;
  };
}

/** The place that the study runs in: its address's parameters, `save` unless answers are downloaded, and its ends. */
async function connect() {
  const { saveTo, completionUrl } = settings;
  const here = {
    parameters: Object.fromEntries(new URLSearchParams(location.search)),
    decline: () => {},
    complete: () => completionUrl && location.assign(completionUrl),
  };
  const needsHost = saveTo === "server" || saveTo === "jatos";
  if (saveTo === "download" || (needsHost && location.protocol === "file:")) return here;
  if (saveTo !== "jatos") return { ...here, save: inTurn((session) => post(needsHost ? "save" : saveTo, session)) };
  if (!window.jatos) return null;
  await new Promise((resolve) => jatos.onLoad(resolve));
  return {
    // Not the worker's id, which JATOS keeps from one pilot run to the next.
    parameters: { participant: `jatos-${jatos.studyResultId}`, ...jatos.urlQueryParameters },
    save: inTurn((session) => jatos.submitResultData(JSON.stringify(rowsOf(session)))),
    decline: () => jatos.abortStudy("no consent", false),
    complete: () => (completionUrl ? jatos.endStudyAndRedirect(completionUrl) : jatos.endStudy()),
  };
}
