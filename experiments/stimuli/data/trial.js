// The screen of a trial or an attention check.

const PHOTO_WITHIN_MS = 15_000;

/**
 * Resolves to a screen's photos, examples first. Resolves to null if one of them fails, or if `patience` milliseconds
 * pass in which none arrives.
 */
function loadPhotos({ examples, queries }, patience = PHOTO_WITHIN_MS) {
  return new Promise((resolve) => {
    const names = [...examples, ...queries];
    const photos = names.map(() => element("img", { draggable: false, onload: arrived, onerror: giveUp }));
    let missing = photos.length;
    let timer = setTimeout(giveUp, patience);
    photos.forEach((photo, i) => (photo.src = `images/${names[i]}`));

    function arrived() {
      clearTimeout(timer);
      if (--missing) timer = setTimeout(giveUp, patience);
      else resolve(photos);
    }
    function giveUp() {
      clearTimeout(timer);
      for (const photo of photos) {
        photo.onload = photo.onerror = null;
        photo.removeAttribute("src"); // This cancels a stalled request, for which the next try would otherwise wait.
      }
      resolve(null);
    }
  });
}

function confirmEmpty(screen) {
  return new Promise((resolve) => {
    const question = element("p", { id: "empty" }, ...sentence("empty"));
    const dialog = element("dialog", {}, question, buttons(["back", "confirm"], (name) => dialog.close(name)));
    dialog.setAttribute("aria-labelledby", "empty");
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirm");
    };
    screen.append(dialog);
    dialog.showModal();
  });
}

/** The arrows move through the grid as it is laid out, and from its end to the button. Enter selects, as Space does. */
function steer(screen, boxes, next) {
  const stops = [...boxes, next];
  screen.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || screen.querySelector("dialog")) return;
    const at = stops.indexOf(event.target);
    const columns = boxes.filter((box) => box.parentNode.offsetTop === boxes[0].parentNode.offsetTop).length;
    const forward = document.dir === "rtl" ? -1 : 1;
    const step = { ArrowRight: forward, ArrowLeft: -forward, ArrowDown: columns, ArrowUp: -columns }[event.key];
    if (step) {
      event.preventDefault();
      const to = at < 0 ? 0 : Math.min(at + step, boxes.length);
      if (to >= 0) stops[to].focus();
    } else if (event.key === "Enter" && boxes.includes(event.target) && !event.repeat) {
      event.target.click();
    }
  };
}

/** Resolves to `rt` and, for each query, when it was selected or else null: both in ms since the photos appeared. */
function showTrial({ trial, word, examples }, photos, progress) {
  const shown = photos.slice(0, examples.length);
  const asked = photos.slice(examples.length);
  shown.forEach((photo, i) => (photo.alt = sentence("example", { number: i + 1 }).join("")));
  asked.forEach((photo, i) => (photo.alt = sentence("picture", { number: i + 1 }).join("")));
  const boxes = asked.map(() => element("input", { type: "checkbox" }));
  const labels = asked.map((photo, i) => element("label", {}, photo, boxes[i]));
  const grid = element("div", { className: "queries", role: "group" }, ...labels);
  grid.setAttribute("aria-labelledby", "question");
  const next = element("button", {}, ...sentence("next"));
  const screen = show(
    "trial",
    element(
      "header",
      {},
      element("h2", {}, ...sentence(trial ? "examples" : "check_examples", { word })),
      element("div", { className: "examples" }, ...shown),
      element("h2", { id: "question" }, ...sentence(trial ? "question" : "check_question", { word }))
    ),
    grid,
    element("footer", {}, element("span", {}, ...sentence("progress", progress)), next)
  );
  steer(screen, boxes, next);

  const onset = performance.now();
  const elapsed = () => Math.round(performance.now() - onset);
  const clicks = boxes.map(() => null);
  boxes.forEach((box, i) => (box.onchange = () => (clicks[i] = box.checked ? elapsed() : null)));
  return new Promise((resolve) => {
    next.onclick = async () => {
      const empty = clicks.every((click) => click === null);
      const answer = { rt: elapsed(), clicks, answered: clock.now(), viewport: `${innerWidth}x${innerHeight}` };
      if (!empty || (await confirmEmpty(screen))) resolve(answer);
    };
  });
}
