// The experiment, from consent to the completion link.

/**
 * Resolves once `attempt()` has succeeded. After a failure `showFailure()` offers to try again, and meanwhile it is
 * tried at every chance. The sentence `busy` is shown while the participant waits.
 */
async function keepTrying(attempt, busy, showFailure) {
  for (tell(busy); !(await attempt()); tell(busy)) {
    const pressed = showFailure().then(() => (tell(busy), true));
    while (!(await Promise.race([pressed, nextChance()]))) if (await attempt()) return;
  }
}

/** A screen on which people can take their answers with them. It resolves when the button `name` is pressed. */
function offerFile(session, content, name) {
  return new Promise((resolve) => {
    const file = fileOf(session);
    const row = buttons([name, "download"].filter(Boolean), (pressed) => (pressed === name ? resolve() : download(file)));
    const href = settings.completionUrl; // It is never withheld for a failed save.
    if (href && isFinished(session)) row.append(element("a", { className: "button", href }, ...sentence("complete")));
    const text = element("textarea", { readOnly: true, value: csvOf(file.rows), onfocus: () => text.select() });
    text.setAttribute("aria-labelledby", "no-download");
    const summary = element("summary", { id: "no-download" }, ...sentence("no_download"));
    show("text", ...content, row, element("details", {}, summary, text));
  });
}

/** No one gives answers that could not be saved. Someone who has given some already can take those with them. */
function untilSavingWorks({ check, address }, session) {
  let problem;
  const works = () => check().then(() => true, (error) => void (problem = error.message));
  return keepTrying(works, "loading", () => {
    const content = [...message("cannot_save"), note("no_receipt", { address, problem })];
    return session?.answers.length ? offerFile(session, content, "retry") : ask(content, "retry");
  });
}

/** Whether a stored session is this person's. Without an id in the address, only they can say. */
async function isTheirs(session, ids, place) {
  if (ids.participant) return true;
  const [question, yes] = isFinished(session) ? ["finished", "that_was_me"] : ["unfinished", "resume"];
  if ((await ask(message(question), yes, "restart")) === yes) return true;
  if (!place.save && session.answers.length && !isFinished(session)) download(fileOf(session));
  return false;
}

/** Stores a session, and resolves to whether its answers have reached the researcher. */
async function keep(session, place) {
  sessions.write(session.participant, session);
  if (!session.answers.length) return false;
  // A file that was meant to be downloaded, as in a pilot from disk, is not sent if the page later gets a receiver.
  const file = { ...fileOf(session), toSend: Boolean(place.save) };
  outbox.put(file);
  return place.save?.(file);
}

/** Takes over the answers that another tab has added to this session, and says whether there were any. */
function catchUp(session) {
  const stored = sessions.read(session.participant);
  const behind = stored?.answers.length > session.answers.length;
  if (behind) Object.assign(session, stored);
  return behind;
}

function showInstructions(session, place) {
  const progress = { id: session.participant, number: session.answers.length, total: screensOf(session.participant).length };
  const content = [
    place.fromDisk && note("from_disk"),
    !session.anonymous && progress.number > 0 && note("resumed", progress),
    ...documentOf(settings.instructions),
    element("p", {}, ...sentence("keys")),
  ];
  return askToAccept(content.filter(Boolean), "start");
}

/** No trial is shown with a photo missing. Each try waits twice as long as the last, for slow connections. */
async function photosOf(screen, preloading) {
  tell("loading");
  let photos = await (preloading ?? loadPhotos(screen));
  for (let patience = 2 * PHOTO_WITHIN_MS; !photos; patience *= 2) {
    await ask(message("not_loaded"), "retry");
    tell("loading");
    photos = await loadPhotos(screen, patience);
  }
  return photos;
}

async function runScreens(session, place) {
  const screens = screensOf(session.participant);
  const preloading = new Map();
  for (catchUp(session); !isFinished(session); catchUp(session)) {
    const at = session.answers.length;
    const photos = await photosOf(screens[at], preloading.get(at));
    preloading.clear();
    if (screens[at + 1]) preloading.set(at + 1, loadPhotos(screens[at + 1]));
    const answer = await showTrial(screens[at], photos, { number: at + 1, total: screens.length });
    if (catchUp(session)) {
      await ask(message("other_tab"), "go_on");
    } else {
      session.answers.push(answer);
      keep(session, place);
    }
  }
}

/** The last screen. `returning` means that the session was finished before this page was opened. */
async function finish(session, place, returning) {
  const already = returning && !session.anonymous ? message("already", { id: session.participant }) : [];
  if (!place.save) {
    if (!returning) download(fileOf(session));
    return offerFile(session, already.length ? already : message("downloaded"));
  }
  await keepTrying(() => keep(session, place), "saving", () => offerFile(session, [...already, ...message("not_saved")], "retry"));
  const row = buttons(place.complete ? ["complete"] : [], place.complete);
  show("text", ...(already.length ? [...already, note("already_saved")] : message("saved")), row);
  if (!returning) place.complete?.();
}

async function takePart(place) {
  const ids = idsFrom(place.parameters);
  const stored = storedSession(ids);
  let session = stored && (await isTheirs(stored, ids, place)) ? stored : null;
  if (session) catchUp(session);
  if (session && isFinished(session)) return finish(session, place, true);
  if (place.check) await untilSavingWorks(place, session);
  if (!session) {
    const consent = settings.consent ? await askToAccept(documentOf(settings.consent), "agree", "decline") : {};
    if (storedSession(ids)?.run !== stored?.run) return takePart(place); // Another tab has begun meanwhile.
    if (!consent) {
      tell("declined");
      return place.decline?.();
    }
    keep((session = newSession(ids, consent)), place);
  }
  await showInstructions(session, place);
  await runScreens(session, place);
  return finish(session, place, false);
}

/** For the researcher, at the page's address with `?stored`: the files in this browser, to download and then erase. */
function showStored() {
  const files = storedFiles();
  const item = (file) => element("li", {}, element("button", { className: "other", onclick: () => download(file) }, file.name));
  function erase() {
    if (!confirm(sentence("erase_warning").join(""))) return;
    eraseStored();
    showStored();
  }
  const list = element("ul", {}, ...files.map(item));
  show("text", element("p", {}, ...sentence("stored", { number: files.length })), list, buttons(["erase"], erase));
}

async function run() {
  if (new URLSearchParams(location.search).has("stored")) return showStored();
  if (settings.saveTo !== "jatos" || location.protocol === "file:") return takePart(ordinaryPlace());
  tell("loading");
  const warning = setTimeout(() => tell(window.jatos ? "cannot_save" : "no_jatos"), window.jatos ? REPLY_WITHIN_MS : 0);
  const place = await jatosPlace();
  clearTimeout(warning);
  return takePart(place);
}

run();
