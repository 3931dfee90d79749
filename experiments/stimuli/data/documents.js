// The researcher's own documents, the consent form and the instructions, and the fields in them.

const MOST_LETTERS = 1000; // A field's text is saved on every row.

// A document may hold a form of its own, whose submission would leave the study.
main.addEventListener("submit", (event) => event.preventDefault());

/** A document's nodes. Its links open in another tab, so that the study stays. */
function documentOf(html) {
  const { body } = new DOMParser().parseFromString(html, "text/html");
  for (const link of body.querySelectorAll("a[href]:not([href^='#'])")) link.target = "_blank";
  for (const field of body.querySelectorAll("input, textarea")) {
    if (field.maxLength < 0 || field.maxLength > MOST_LETTERS) field.maxLength = MOST_LETTERS;
  }
  return [...body.childNodes];
}

/** What was entered, with one column per field or group of radio buttons. A field without a name gets its number. */
function entriesOf(fields) {
  const entries = {};
  fields.forEach((field, i) => {
    let column = `consent_${field.name || field.id || i + 1}`.replace(/[^\p{L}\p{N}]+/gu, "_").replace(/_$/, "");
    if (field.type === "radio") {
      const choice = field.getAttribute("value") ?? field.labels[0]?.textContent ?? String(i + 1);
      entries[column] = field.checked ? oneLine(choice) : (entries[column] ?? "");
      return;
    }
    while (column in entries) column += `_${i + 1}`;
    const text = field.selectedOptions ? Array.from(field.selectedOptions, ({ value }) => value).join("|") : field.value;
    entries[column] = field.type === "checkbox" ? Number(field.checked) : oneLine(text);
  });
  return entries;
}

/**
 * Shows a document above its buttons. The button `accept` works only when every required field is complete, and
 * resolves to what was entered. Any other button resolves to null.
 */
function askToAccept(content, accept, ...others) {
  return new Promise((resolve) => {
    const missing = element("p", { className: "missing", role: "alert" });
    const screen = show("text", ...content, missing, buttons([accept, ...others], pressed));
    function pressed(name) {
      if (name !== accept) return resolve(null);
      const kindsWithoutAnswer = ["submit", "reset", "button", "image", "password", "file"];
      const fields = [...screen.querySelectorAll("input, select, textarea")].filter(({ type }) => !kindsWithoutAnswer.includes(type));
      for (const field of fields) if (["text", "textarea"].includes(field.type)) field.value = field.value.trim();
      if (fields.every((field) => field.reportValidity())) resolve(entriesOf(fields));
      else missing.replaceChildren(...sentence("required"));
    }
  });
}
