// Answers that were asked for before anyone needed them, so that showing them takes no request.
import { ask, replies } from "./questions.js";
import { brokenOff } from "./transport.js";

/** @import { Reply } from "./transport.js" */

const MOST_GUESSES = 120;

/** @param {string} question @param {object} request */
export const keyOf = (question, request) => JSON.stringify([question, request]);

export class ReplyCache {
  /** @type {Map<string, Reply[]>} A talk's, whole. */
  #answers = new Map();
  /** @type {Map<string, Reply>} Only what is painted first, of scenes that may never be asked for. */
  #guesses = new Map();

  /** @param {import("../scene/store.js").Store} store */
  constructor(store) {
    this.store = store;
  }

  /** @param {string} question @param {object} request */
  repliesTo(question, request) {
    return this.#answers.get(keyOf(question, request));
  }

  /** @param {string} question @param {object} request */
  firstReplyTo(question, request) {
    return this.#guesses.get(keyOf(question, request));
  }

  /** @param {import("./requests.js").Request} request Of Explore's map. @param {AbortSignal} signal @returns {Promise<Reply>} */
  async guess(request, signal) {
    const { store } = this;
    const reply = this.firstReplyTo("show", request) ?? (await ask(store, "show", { ...request, guess: true }, signal));
    await store.pictures.image(request.picture);
    this.keepGuess(request, reply);
    return reply;
  }

  /** @param {object} request @param {Reply} reply */
  keepGuess(request, reply) {
    this.#guesses.set(keyOf("show", request), reply);
    if (this.#guesses.size > MOST_GUESSES) this.#guesses.delete([...this.#guesses.keys()][0]);
  }

  /**
   * Returns the replies to a question, and keeps them.
   * @param {string} question @param {import("./requests.js").Request} request @param {AbortSignal} signal
   */
  async fetchWhole(question, request, signal) {
    const all = [];
    for await (const reply of replies(this.store, question, request, signal)) all.push(reply);
    const last = all[all.length - 1];
    if (last.more || last.done < 1) throw brokenOff(); // a proxy may end a reply early, and a part must not be kept
    const kept = all[0].more ? all : [last]; // without `more`, each reply replaces the one before
    this.#answers.set(keyOf(question, request), kept);
    return kept;
  }
}
