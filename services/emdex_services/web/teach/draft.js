// The material being taught in one collection, with its undo. Unsaved marks outlast a reload.
//
// A mark is `{ yes }`, a `page` of a `key` or an `upload`, and a `box`, a `polygon`, a `mask` or none.

const BLANK = { name: "", marks: [] };
const drafts = new Map();

const isPlain = ({ upload, mask }) => !upload && !mask;

class Draft {
  #past = [];
  #future = [];
  #saved = BLANK;
  #storedAs;

  constructor(collection) {
    this.#storedAs = `emdex.draft.${collection.name}`;
    this.now = JSON.parse(sessionStorage.getItem(this.#storedAs)) ?? BLANK;
    addEventListener("beforeunload", (event) => {
      const kept = sessionStorage.getItem(this.#storedAs) && this.marks.every(isPlain);
      if (this.isUnsaved && !kept) event.preventDefault();
    });
  }

  get name() {
    return this.now.name;
  }

  get marks() {
    return this.now.marks;
  }

  get isUnsaved() {
    return this.marks.length > 0 && this.now !== this.#saved;
  }

  /** Whether there is something to learn from. */
  get isComplete() {
    return new Set(this.marks.map(({ yes }) => yes)).size === 2;
  }

  /** The mark whose picture to open with. */
  get first() {
    return this.marks.find(({ yes }) => yes) ?? this.marks[0];
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** The engine's name for a mark: its side, and its number there. */
  label(mark) {
    const number = this.marks.filter(({ yes }) => yes === mark.yes).indexOf(mark) + 1;
    return `${mark.yes ? "Yes" : "No"} mark ${number}`;
  }

  /** Every change can be undone, so none needs confirming. */
  set(changed) {
    this.#past.push(this.now);
    this.#future = [];
    this.#become({ ...this.now, ...changed });
  }

  /** Take what the server has under this name. */
  setSaved(name, marks) {
    if (marks !== this.marks) this.set({ marks });
    this.#saved = { name, marks };
    this.#become(this.#saved);
  }

  /** The server no longer has it, so undoing this brings back unsaved marks. */
  setDeleted() {
    this.#saved = BLANK;
    this.set(BLANK);
  }

  undo() {
    this.#move(this.#past, this.#future);
  }

  redo() {
    this.#move(this.#future, this.#past);
  }

  #move(from, to) {
    if (!from.length) return;
    to.push(this.now);
    this.#become(from.pop());
  }

  #become(state) {
    this.now = state;
    sessionStorage.removeItem(this.#storedAs);
    if (!this.isUnsaved) return;
    try {
      const plain = { ...state, marks: state.marks.filter(isPlain) };
      sessionStorage.setItem(this.#storedAs, JSON.stringify(plain));
    } catch {
      // The marks are too large to keep, so leaving the page asks first.
    }
  }
}

export function draftOf(collection) {
  if (!drafts.has(collection.name)) drafts.set(collection.name, new Draft(collection));
  return drafts.get(collection.name);
}
