// The experiment, from consent to the completion link.

/** The session to go on with, if any. Without an id in the address, only the person can say whether it is theirs. */
async function earlierSession(ids, copy, place) {
  const session = copy.read();
  if (!session || ids.participant) return session;
  if ((await ask(message("unfinished"), "resume", "restart")) === "resume") return session;
  if (session.answers.length && !(await place.save?.(session))) download(session);
  copy.forget();
  return null;
}

async function runScreens(session, keep) {
  const screens = screensOf(session.participant);
  let loading = null;
  while (session.answers.length < screens.length) {
    const at = session.answers.length;
    tell("loading");
    // No trial is shown with a photo missing.
    let photos = await loading;
    while (!(photos ??= await loadPhotos(screens[at]))) await ask(message("not_loaded"), "retry");
    loading = screens[at + 1] && loadPhotos(screens[at + 1]);
    session.answers.push(await showTrial(screens[at], photos, { number: at + 1, total: screens.length }));
    keep();
  }
}

/** Resolves once the answers have left the browser. The completion link is never withheld for a failed save. */
async function finish(session, place) {
  const end = (name, ...names) =>
    new Promise((resolve) => {
      const row = buttons([...names, "download"], (pressed) => (pressed === "download" ? download(session) : resolve()));
      const href = settings.completionUrl;
      if (href) row.append(element("a", { className: "button", href }, ...sentence("complete")));
      show("text", ...message(name), row);
    });
  if (!place.save) {
    download(session);
    end("downloaded");
    return;
  }
  for (tell("saving"); !(await place.save(session)); tell("saving")) await end("not_saved", "retry");
  end("saved");
  place.complete();
}

async function run() {
  tell("loading");
  const place = await connect();
  if (!place) return tell("no_jatos");
  const ids = idsFrom(place.parameters);
  const copy = browserCopy(ids);
  let session = await earlierSession(ids, copy, place);
  if (!session) {
    if (settings.consent && (await ask(documentOf(settings.consent), "agree", "decline")) === "decline") {
      tell("declined");
      return place.decline();
    }
    session = newSession(ids);
  }
  const keep = () => {
    copy.write(session);
    if (session.answers.length) place.save?.(session);
  };
  if (!isFinished(session)) {
    keep();
    await ask([...documentOf(settings.instructions), element("p", {}, ...sentence("keys"))], "start");
    await runScreens(session, keep);
  }
  await finish(session, place);
  if (!ids.participant) copy.forget(); // The next person at this computer starts afresh.
}

run();
