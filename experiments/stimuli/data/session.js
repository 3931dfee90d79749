// One person's run: who they are, the screens that they get, and their answers so far.

/** Random numbers in [0, 1) that follow from a text: a Weyl sequence through MurmurHash3's finalizer. */
function seeded(text) {
  const mix = (x) => {
    x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return (x ^ (x >>> 16)) >>> 0;
  };
  let state = [...text].reduce((hash, letter) => mix(hash ^ letter.codePointAt(0)), 1);
  return () => mix((state = (state + 0x9e3779b9) >>> 0)) / 2 ** 32;
}

function shuffled(values, random) {
  const result = [...values];
  for (let last = result.length - 1; last > 0; last--) {
    const other = Math.floor(random() * (last + 1));
    [result[last], result[other]] = [result[other], result[last]];
  }
  return result;
}

/** A person's screens follow from their id, so a reopened tab shows the same ones. */
function screensOf(participant) {
  const random = seeded(`${design.version} ${participant}`);
  const mixed = ({ examples, queries }) => ({ examples: shuffled(examples, random), queries: shuffled(queries, random) });
  const words = shuffled(design.words, random);
  const list = shuffled(design.lists[Math.floor(random() * design.lists.length)], random);
  const screens = list.map((trial, i) => ({ trial, word: words[i], ...mixed(design.trials[trial]) }));
  // One check falls in each stretch of the trials, and none before the first.
  const stretch = (list.length - 1) / design.checks.length;
  shuffled(design.checks, random).forEach((check, i) =>
    screens.splice(1 + i + Math.floor((i + random()) * stretch), 0, mixed(check))
  );
  return screens;
}

function randomName(letter) {
  const bytes = crypto.getRandomValues(new Uint8Array(6));
  return letter + Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Text as one line of a table's cell, without control characters. */
const oneLine = (text) => text.replace(/[\s\p{Cc}]+/gu, " ").trim();

/** The ids in the address. A placeholder that a recruiting site left unfilled, as in a preview, is no id. */
function idsFrom(parameters) {
  const given = (name) => {
    const found = Object.entries(parameters).find(([key]) => key.toLowerCase() === name);
    const value = oneLine(String(found?.[1] ?? "")).slice(0, 200);
    return /^(\$?\{|%.*%$)/.test(value) ? "" : value;
  };
  return {
    participant: given("prolific_pid") || given("participant"),
    study_id: given("study_id"),
    session_id: given("session_id"),
  };
}

/** Times decide which of a person's answers came first, so a device's wrong clock is corrected by the receiver's. */
const clock = {
  correction: 0,
  now: () => new Date(Date.now() + clock.correction).toISOString(),
  setBy(httpDate) {
    const difference = Date.parse(httpDate) - Date.now();
    // The header has whole seconds and takes time to arrive, so a small difference says nothing.
    clock.correction = Math.abs(difference) > 30_000 ? difference : 0;
  },
};

const PAGE = location.pathname.replace(/index\.html$/, "");

/** A session is one run. `consent` holds what was entered in the consent form, by column. */
function newSession(ids, consent) {
  return {
    ...ids,
    participant: ids.participant || randomName("p"),
    anonymous: !ids.participant,
    run: randomName("r"),
    started: clock.now(),
    page: PAGE,
    consent,
    answers: [],
  };
}

const isFinished = (session) => session.answers.length === screensOf(session.participant).length;

/** One row per trial. Attention checks describe the person, so they are columns. */
function rowsOf(session) {
  const screens = screensOf(session.participant);
  const done = session.answers.map((answer, i) => ({ ...screens[i], ...answer, position: i + 1 }));
  const chosen = ({ queries, clicks }) => queries.filter((_, i) => clicks[i] !== null);
  const checks = done.filter(({ trial }) => !trial).map((check) => {
    const passed = String(chosen(check).sort()) === String([...check.examples].sort());
    return { passed, text: `screen ${check.position} ${passed ? "passed" : "failed"} in ${check.rt} ms` };
  });
  return done.filter(({ trial }) => trial).map((screen) => ({
    participant: session.participant,
    trial: screen.trial,
    position: screen.position,
    word: screen.word,
    examples: screen.examples.join("|"),
    queries: screen.queries.join("|"),
    selected: chosen(screen).join("|") || "[]",
    rt: screen.rt,
    clicks_ms: screen.clicks.join("|"),
    checks_passed: checks.filter(({ passed }) => passed).length,
    checks_failed: checks.filter(({ passed }) => !passed).length,
    checks: checks.map(({ text }) => text).join("|"),
    finished: Number(done.length === screens.length),
    study_id: session.study_id,
    session_id: session.session_id,
    viewport: screen.viewport,
    started: session.started,
    answered: screen.answered ?? "",
    run: session.run,
    blicket_key: design.key,
    ...session.consent,
  }));
}

/** All of a session's answers so far, under the name that they are saved by. */
function fileOf(session) {
  const id = session.participant.replace(/[^\w-]/g, "_").slice(0, 60);
  return { name: `answers-${id}-${session.run}.csv`, rows: rowsOf(session) };
}

function csvOf(rows, columns = Object.keys(rows[0])) {
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const cell = (value) => `"${String(value).replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  return [columns, ...rows.map(Object.values)].map((row) => `${row.map(cell).join(",")}\n`).join("");
}
