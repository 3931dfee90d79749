// What the browser keeps. Only the researcher erases a session, so no failed save or blocked download can lose one.

/** Where the browser forbids storage or has no room left, the study runs without it. */
function ifAllowed(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

/** JSON values in the browser's storage, whose names all start with `prefix`. `write` says whether it succeeded. */
function storeOf(prefix) {
  const names = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const store = {
    read: (name) => ifAllowed(() => JSON.parse(localStorage.getItem(prefix + name))),
    write: (name, value) => ifAllowed(() => (localStorage.setItem(prefix + name, JSON.stringify(value)), true)),
    erase: (name) => ifAllowed(() => localStorage.removeItem(prefix + name)),
    all: () => (ifAllowed(names) ?? []).map(store.read).filter(Boolean),
    eraseAll: (chosen = () => true) => ifAllowed(names)?.filter((name) => chosen(store.read(name))).forEach(store.erase),
  };
  return store;
}

/** Everyone's sessions with these trials, by participant. All tabs share them. */
const sessions = storeOf(`blicket ${design.version} `);

/** The session of the id in the address. Without an id, it is the latest session that had none. */
function storedSession({ participant }) {
  if (participant) return sessions.read(participant);
  return sessions.all().filter(({ anonymous }) => anonymous).sort((a, b) => b.started.localeCompare(a.started))[0];
}

const sameFile = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The files for which no receipt has come. They belong to the page's address, and so outlive a change of its trials. */
const outbox = (() => {
  const store = storeOf(`blicket unsent ${PAGE} `);
  // A file that could not be stored exists in this tab alone, so the browser asks before the tab is left.
  const inThisTabAlone = new Map();
  addEventListener("beforeunload", (event) => inThisTabAlone.size && event.preventDefault());
  return {
    all: store.all,
    eraseAll: store.eraseAll,
    put(file) {
      if (store.write(file.name, file)) inThisTabAlone.delete(file.name);
      else inThisTabAlone.set(file.name, file);
    },
    /** A version that has been put there since stays. */
    remove(file) {
      if (sameFile(store.read(file.name), file)) store.erase(file.name);
      if (sameFile(inThisTabAlone.get(file.name), file)) inThisTabAlone.delete(file.name);
    },
  };
})();

/** Every file of answers that this browser holds for the study. */
function storedFiles() {
  const files = [...outbox.all(), ...sessions.all().filter(({ answers }) => answers.length).map(fileOf)];
  return [...new Map(files.map((file) => [file.name, file])).values()];
}

/** This includes the sessions of earlier trials at this page's address, but not those of other studies on the site. */
function eraseStored() {
  sessions.eraseAll();
  outbox.eraseAll();
  storeOf("blicket ").eraseAll((value) => value?.page === PAGE);
}
