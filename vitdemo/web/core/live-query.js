// Keeps one answer up to date with a request that changes. A reply to any earlier request is dropped, and a request
// that finds the server unavailable is made again.
import { Refusal, Unavailable } from "./transport.js";

const PATIENCE = 300; // milliseconds for an outdated request to end by itself. The server would go on with it anyway.
const FIRST_RETRY = 250;
const LATEST_RETRY = 5000;

/**
 * @template Request, Answer
 * @typedef {object} Options
 * @property {(request: Request, signal: AbortSignal, publish: (soFar: Answer) => void) => Promise<Answer>} load
 * @property {() => void} onChange After an answer or an error has come.
 * @property {(error: Refusal) => void} [onRefusal]
 * @property {number} [delay] Milliseconds for which a request must stay the same before it is sent.
 */

/** @template Request, Answer */
export class Query {
  /** @type {{ request: Request, answer: Answer, isWhole: boolean } | null} The latest to come, which may be outdated. */
  latest = null;
  /** @type {Error | null} Of the request that is wanted now. */
  error = null;
  /** @type {Request | null} */
  #wanted = null;
  #wantedKey = "null";
  #latestKey = "";
  #controller = new AbortController();
  /** @type {string | null} */
  #runningKey = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #retry = FIRST_RETRY;
  #options;

  /** @param {Options<Request, Answer>} options */
  constructor(options) {
    this.#options = options;
  }

  /** The answer to the request that is wanted now, or as much of it as has come. */
  get answer() {
    return this.#latestKey === this.#wantedKey ? (this.latest?.answer ?? null) : null;
  }

  get isBusy() {
    return this.#wanted !== null && !this.#isAnswered && !(this.error instanceof Refusal);
  }

  get #isAnswered() {
    return this.#latestKey === this.#wantedKey && Boolean(this.latest?.isWhole);
  }

  /** Requests are compared by value. Null wants nothing. @param {Request | null} request */
  want(request) {
    const key = JSON.stringify(request);
    if (key === this.#wantedKey) return;
    this.#wanted = request;
    this.#wantedKey = key;
    this.error = null;
    this.#retry = FIRST_RETRY;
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
    const request = /** @type {Request} */ (this.#wanted);
    const key = this.#wantedKey;
    this.#abort(); // also what an earlier reply is still bringing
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

    const [outcome] = await Promise.allSettled([this.#options.load(request, signal, publish)]);
    if (signal.aborted) return;
    this.#runningKey = null;
    if (!isWanted()) this.#sendSoon();
    else if (outcome.status === "fulfilled") publish(outcome.value, true);
    else this.#fail(outcome.reason);
  }

  /** @param {Error} error */
  #fail(error) {
    this.error = error;
    if (error instanceof Unavailable) {
      this.#timer = setTimeout(() => this.#send(), this.#retry);
      this.#retry = Math.min(2 * this.#retry, LATEST_RETRY);
    } else if (error instanceof Refusal) {
      this.#options.onRefusal?.(error);
    } else {
      throw error;
    }
    this.#options.onChange();
  }
}
