// Keeps one answer up to date with a request that changes. Replies to earlier requests are dropped, and the current
// request is repeated for as long as the server is unavailable.
import { Refusal, Unavailable } from "../viewer/errors.js";
import { retry } from "../viewer/retry.js";

// An outdated request gets this many milliseconds to finish, because the server would keep working on it anyway.
const PATIENCE = 300;

/**
 * @template Wanted, Answer
 * @typedef {object} Options
 * @property {(request: Wanted, signal: AbortSignal, publish: (soFar: Answer) => void) => Promise<Answer>} load
 * @property {() => void} onChange It is called when an answer or an error has arrived.
 * @property {(error: Refusal) => void} [onRefusal]
 * @property {number} [delay] A request is sent only after it has stayed the same for this many milliseconds.
 */

/** @template Wanted, Answer */
export class LiveQuery {
  /** @type {{ request: Wanted, answer: Answer, isWhole: boolean } | null} The last answer, which may be outdated. */
  latest = null;
  /** @type {Error | null} Why the current request has failed. */
  error = null;
  /** @type {Wanted | null} */
  #wanted = null;
  #wantedKey = "null";
  #latestKey = "";
  #controller = new AbortController();
  /** @type {string | null} */
  #runningKey = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #options;

  /** @param {Options<Wanted, Answer>} options */
  constructor(options) {
    this.#options = options;
  }

  /** The answer to the current request, or as much of it as has arrived. */
  get answer() {
    return this.#latestKey === this.#wantedKey ? (this.latest?.answer ?? null) : null;
  }

  get isBusy() {
    return this.#wanted !== null && !this.#isAnswered && !(this.error instanceof Refusal);
  }

  get #isAnswered() {
    return this.#latestKey === this.#wantedKey && Boolean(this.latest?.isWhole);
  }

  /** Sets the current request, or none with null. Requests are compared by value. @param {Wanted | null} request */
  want(request) {
    const key = JSON.stringify(request);
    if (key === this.#wantedKey) return;
    this.#wanted = request;
    this.#wantedKey = key;
    if (this.error instanceof Unavailable) this.#abort(); // The new request need not wait for the next try of the old.
    this.error = null;
    clearTimeout(this.#timer);
    if (request === null || this.#isAnswered) {
      if (this.#runningKey !== null) this.#abort();
    } else if (this.#runningKey === null) {
      this.#sendSoon();
    } else if (this.#runningKey !== key) {
      this.#timer = setTimeout(() => this.#send(), PATIENCE);
    }
  }

  #abort() {
    this.#controller.abort();
    this.#runningKey = null;
  }

  #sendSoon() {
    clearTimeout(this.#timer);
    if (this.#options.delay) this.#timer = setTimeout(() => this.#send(), this.#options.delay);
    else this.#send();
  }

  async #send() {
    const request = /** @type {Wanted} */ (this.#wanted);
    const key = this.#wantedKey;
    this.#abort(); // This also ends the stream of an earlier answer that is still arriving.
    this.#controller = new AbortController();
    this.#runningKey = key;
    const { signal } = this.#controller;
    const isWanted = () => !signal.aborted && key === this.#wantedKey;

    /** @param {Answer} answer */
    const publish = (answer, isWhole = false) => {
      if (!isWanted()) return;
      this.latest = { request, answer, isWhole };
      this.#latestKey = key;
      this.error = null;
      this.#options.onChange();
    };

    /** @param {Error} error */
    const onWait = (error) => {
      if (!isWanted()) throw error;
      this.error = error;
      this.#options.onChange();
    };

    const load = () => this.#options.load(request, signal, publish);
    const [outcome] = await Promise.allSettled([retry(load, { signal, onWait })]);
    if (signal.aborted) return;
    this.#runningKey = null;
    if (!isWanted()) this.#sendSoon();
    else if (outcome.status === "fulfilled") publish(outcome.value, true);
    else this.#fail(outcome.reason);
  }

  /** @param {Error} error */
  #fail(error) {
    this.error = error;
    if (!(error instanceof Refusal)) throw error;
    this.#options.onRefusal?.(error);
    this.#options.onChange();
  }
}
