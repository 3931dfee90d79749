// What people see. A screen that asks something resolves to the answer.

const main = document.querySelector("main");

// The second half of a double click must not land on the next screen.
let clickedOn = null;
function dropStrayClick(event) {
  if (event.detail === 1) clickedOn = main.firstChild;
  if (event.detail < 2 || clickedOn === main.firstChild) return;
  event.preventDefault();
  event.stopPropagation();
}
main.addEventListener("click", dropStrayClick, { capture: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** One of the page's sentences, as text and nodes, with its blanks filled. */
function sentence(name, values = {}) {
  return settings.wording[name].split(/\{(\w+)\}/).map((part, i) => {
    if (i % 2 === 0) return part;
    return part === "word" ? element("b", {}, values.word) : String(values[part]);
  });
}

/** Focus moves to each new screen, so that a screen reader starts there, and a held key presses nothing. */
function show(className, ...children) {
  const screen = element("section", { className, tabIndex: -1 }, ...children);
  main.replaceChildren(screen);
  screen.focus({ preventScroll: true });
  scrollTo(0, 0);
  return screen;
}

function buttons(names, pressed) {
  const button = (name, i) => element("button", { className: i ? "other" : "", onclick: () => pressed(name) }, ...sentence(name));
  return element("div", { className: "buttons" }, ...names.map(button));
}

function ask(content, ...names) {
  return new Promise((resolve) => show("text", ...content, buttons(names, resolve)));
}

const message = (name) => [element("p", { className: "message", role: "status" }, ...sentence(name))];
const tell = (name) => show("text", ...message(name));

/** The researcher's own document. Its links open in another tab, so that the study stays. */
function documentOf(html) {
  const { body } = new DOMParser().parseFromString(html, "text/html");
  for (const link of body.querySelectorAll("a[href]:not([href^='#'])")) link.target = "_blank";
  return [...body.childNodes];
}

function loadPhotos({ examples, queries }) {
  const load = (name) =>
    new Promise((resolve, reject) => {
      const image = element("img", { draggable: false, onload: () => resolve(image), onerror: reject });
      image.src = `images/${name}`;
    });
  return Promise.all([...examples, ...queries].map(load)).catch(() => null);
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
    element("h2", {}, ...sentence(trial ? "examples" : "check_examples", { word })),
    element("div", { className: "examples" }, ...shown.map((photo) => element("div", {}, photo))),
    element("h2", { id: "question" }, ...sentence(trial ? "question" : "check_question", { word })),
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
      const answer = { rt: elapsed(), clicks, viewport: `${innerWidth}x${innerHeight}` };
      if (!empty || (await confirmEmpty(screen))) resolve(answer);
    };
  });
}
