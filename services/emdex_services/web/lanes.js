// Background requests wait their turn here, and all wait while a search is being drawn or run.
// A browser opens six connections to a server: the lanes leave one of them free for the search.

let holds = 0;

class Lane {
  #waiting = new Set();
  #free;

  constructor(width) {
    this.#free = width;
  }

  /** The result of `work`, which never starts if `signal` aborts first. */
  async run(work, signal) {
    signal.throwIfAborted();
    await new Promise((start, drop) => {
      const leave = () => this.#waiting.delete(start) && drop(signal.reason);
      signal.addEventListener("abort", leave, { once: true });
      this.#waiting.add(start);
      this.advance();
    });
    try {
      return await work();
    } finally {
      this.#free += 1;
      this.advance();
    }
  }

  advance() {
    for (const start of this.#waiting) {
      if (holds || !this.#free) return;
      this.#waiting.delete(start);
      this.#free -= 1;
      start();
    }
  }
}

export const thumbnailLane = new Lane(3);
export const lightLane = new Lane(2);

/** Start nothing in any lane until `promise` settles. */
export async function holding(promise) {
  holds += 1;
  try {
    return await promise;
  } finally {
    holds -= 1;
    thumbnailLane.advance();
    lightLane.advance();
  }
}
