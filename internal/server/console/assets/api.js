// Calls the server, and keeps the answers on the page current.
import { el, redraw, reveal } from "./dom.js";

// The server gives up on a question after 15 seconds. It answers a poll at once, unless it is frozen.
const questionTimeout = 20_000, pollTimeout = 3000;

/**
 * Calls the server, with a POST if there is a question.
 * @param {string} path
 * @param {object} [question]
 * @param {AbortSignal} [abandoned]
 */
export async function call(path, question, abandoned) {
  const post = question && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  const signal = AbortSignal.any([AbortSignal.timeout(question ? questionTimeout : pollTimeout), abandoned].filter(Boolean));
  const response = await fetch(`api/${path}`, { ...post, signal });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

let generation;

/** Makes every answer of another generation stale. @param {string} now */
export function setGeneration(now) {
  generation = now;
}

/**
 * A part of the page that shows the answer to one question. It never shows the answer
 * to an earlier question, and is marked as busy while its answer is of an earlier generation.
 */
export class Panel {
  #element;
  #frame;
  #idle;
  #job;

  /** @param {HTMLElement} element @param {HTMLElement | null} [frame] What to bring into sight for each new question. */
  constructor(element, frame = element) {
    this.#element = element;
    this.#frame = frame;
    this.#idle = [...element.children];
    element.classList.add("panel");
  }

  /**
   * Asks, unless it has the current answer already.
   * @param {string} path
   * @param {object} question
   * @param {(answer: object) => import("./dom.js").Child[]} draw
   */
  show(path, question, draw) {
    const key = JSON.stringify([path, question]);
    if (key !== this.#job?.key) {
      this.clear(el("p.empty", "Asking…"));
      this.#job = { key, path, question, draw, stop: new AbortController() };
      if (this.#frame) reveal(this.#frame);
    }
    if (!this.#job.running) this.#follow(this.#job);
  }

  /** Drops the question. @param {Element} [message] */
  clear(message) {
    this.#job?.stop.abort();
    this.#job = undefined;
    this.#element.ariaBusy = null;
    redraw(this.#element, ...(message ? [message] : this.#idle));
  }

  // A new generation lets the call finish, or a policy that changes faster than we answer would never be shown.
  async #follow(job) {
    job.running = true;
    while (job.generation !== generation) {
      job.generation = generation;
      this.#element.ariaBusy = job.shown ? "true" : null;
      const { answer, error } = await call(job.path, job.question, job.stop.signal).then((answer) => ({ answer }), ({ message }) => ({ error: message }));
      if (job !== this.#job) return;
      // Drawing the same again would drop a selection that is being copied.
      const shown = JSON.stringify({ answer, error });
      if (shown !== job.shown) redraw(this.#element, ...(answer ? job.draw(answer) : [this.#failure(job, error)]));
      // Only now is the page long enough to scroll that far.
      if (!job.shown && this.#frame) reveal(this.#frame);
      job.shown = shown;
    }
    this.#element.ariaBusy = null;
    job.running = false;
  }

  #failure({ path, question, draw }, message) {
    const again = Object.assign(el("button.small", "Ask again"), {
      onclick: () => {
        this.clear();
        this.show(path, question, draw);
      },
    });
    return el("p.empty.bad", `${message} `, again);
  }
}
