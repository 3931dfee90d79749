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

const message = (name, values) => [element("p", { className: "message", role: "status" }, ...sentence(name, values))];
const note = (name, values) => element("p", { className: "note" }, ...sentence(name, values));
const tell = (name) => show("text", ...message(name));
