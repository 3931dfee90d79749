// Where answers go. Every save holds all of a person's answers so far, so a later one makes up for a lost one.

const REPLY_WITHIN_MS = 20_000;
const RETRY_AFTER_MS = 5_000;
// A table without rows, which tests the receiver and says nothing about anyone.
const TEST_FILE = "answers-connection-check.csv";
const TEST_COLUMNS = ["participant", "trial", "examples", "queries", "selected", "blicket_key"];

/** A page cannot learn whether a download arrived, so a download never counts as a receipt. */
function download({ name, rows }) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([csvOf(rows)], { type: "text/csv" }));
  link.download = name;
  link.click();
}

/** Resolves to the receiver's response if that is a receipt for this file, and otherwise throws. */
async function post(address, name, text) {
  const url = new URL(address);
  url.searchParams.set("file", name);
  // Plain text needs no preflight, and `keepalive` outlives the tab. Browsers allow it 64 KB in all.
  const body = new Blob([text], { type: "text/plain" });
  const signal = AbortSignal.timeout(REPLY_WITHIN_MS);
  const response = await fetch(url, { method: "POST", body, keepalive: body.size < 32_000, signal });
  if (!response.ok) throw new Error(`status ${response.status}`);
  // Sign-in pages and static hosts answer with status 200 too, but none of them sends this text.
  const reply = (await response.text()).trim();
  if (reply === `saved ${name} ${body.size}`) return response;
  // A receiver that the researcher named may reply with nothing. Status 202 and a redirect promise no save.
  if (!reply && settings.saveTo !== "server" && response.status !== 202 && !response.redirected) return response;
  throw new Error(`status ${response.status}, with ${reply ? "some other" : "an empty"} reply`);
}

/** Resolves when the network returns, or after a pause. */
function nextChance() {
  return new Promise((resolve) => {
    const go = () => {
      removeEventListener("online", go);
      resolve();
    };
    addEventListener("online", go);
    setTimeout(go, RETRY_AFTER_MS);
  });
}

/**
 * Makes `save(file)`, which resolves to whether the file arrived. What did not arrive is sent again at every chance,
 * as are the files `left` by earlier visits. One round of sending follows another, so no version overtakes a later one.
 */
function saverWith(send, left = []) {
  const waiting = new Map(left.map((file) => [file.name, file]));
  async function attempt(file) {
    try {
      await send(file);
    } catch (error) {
      return console.warn(error);
    }
    outbox.remove(file);
    if (sameFile(waiting.get(file.name), file)) waiting.delete(file.name);
  }

  let lastRound = Promise.resolve();
  let queued = false;
  function sendAll() {
    if (queued) return lastRound;
    queued = true;
    return (lastRound = lastRound.then(() => {
      queued = false;
      return Promise.all([...waiting.values()].map(attempt));
    }));
  }

  const keepSending = () => sendAll().then(nextChance).then(() => void keepSending());
  keepSending();
  addEventListener("pagehide", () => waiting.forEach(attempt));
  return async (file) => {
    waiting.set(file.name, file);
    await sendAll();
    return !waiting.has(file.name);
  };
}

/**
 * The place that the study runs in, unless that is JATOS. A place has the `parameters` of its address, and may have:
 * `save(file)`, without which answers are downloaded; `check()`, which throws unless saving works; and `decline()` and
 * `complete()`, which end the study.
 */
function ordinaryPlace() {
  const { saveTo, completionUrl } = settings;
  const place = {
    parameters: Object.fromEntries(new URLSearchParams(location.search)),
    complete: completionUrl && (() => location.assign(completionUrl)),
  };
  if (saveTo === "download") return place;
  if (["server", "jatos"].includes(saveTo) && location.protocol === "file:") return { ...place, fromDisk: true };
  const address = new URL(saveTo === "server" ? "save" : saveTo, location.href).href;
  return {
    ...place,
    address,
    save: saverWith(({ name, rows }) => post(address, name, csvOf(rows)), outbox.all().filter(({ toSend }) => toSend)),
    check: async () => clock.setBy((await post(address, TEST_FILE, csvOf([], TEST_COLUMNS))).headers.get("Date")),
  };
}

/**
 * Resolves once JATOS has answered, which stands for the test save: a submission would replace the result's data.
 * A result belongs to one person, so files left by earlier visits are not sent.
 */
async function jatosPlace() {
  await new Promise((resolve) => window.jatos?.onLoad(resolve));
  const { completionUrl } = settings;
  return {
    // Not the worker's id, which JATOS keeps from one pilot run to the next.
    parameters: { participant: `jatos-${jatos.studyResultId}`, ...jatos.urlQueryParameters },
    save: saverWith(({ rows }) => jatos.submitResultData(JSON.stringify(rows))),
    decline: () => jatos.abortStudy("no consent", false),
    complete: () => (completionUrl ? jatos.endStudyAndRedirect(completionUrl) : jatos.endStudy()),
  };
}
