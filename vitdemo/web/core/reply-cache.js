// Caches the server's replies by question and request, so that showing them again needs no request.

/** @import { Question, ReplyTo } from "./message-types.js" */

/** @typedef {ReplyTo<Question>} Reply */

const MOST_RECENT = 120;

/** @param {Question} question @param {object} request */
const keyOf = (question, request) => JSON.stringify([question, request]);

export class ReplyCache {
  /** @type {Map<string, Reply[]>} The replies that a talk needs. They are never evicted. */
  pinned = new Map();
  /** @type {Map<string, Reply[] | Promise<Reply[]>>} The replies that were added most recently, oldest first. */
  #recent = new Map();

  /** @template {Question} Q @param {Q} question @param {object} request */
  get(question, request) {
    const key = keyOf(question, request);
    const replies = this.pinned.get(key) ?? this.#recent.get(key);
    return /** @type {ReplyTo<Q>[] | Promise<ReplyTo<Q>[]> | undefined} */ (replies);
  }

  /**
   * Keeps replies until newer ones evict them. Replies that are still on their way are dropped if they fail.
   * @param {Question} question @param {object} request @param {Reply[] | Promise<Reply[]>} replies
   */
  add(question, request, replies) {
    const key = keyOf(question, request);
    this.#recent.set(key, replies);
    Promise.resolve(replies).catch(() => this.#recent.delete(key));
    const [oldest] = this.#recent.keys();
    if (this.#recent.size > MOST_RECENT) this.#recent.delete(oldest);
  }

  /**
   * Keeps replies for as long as the page is open.
   * @param {Question} question @param {object} request @param {Reply[]} replies
   */
  pin(question, request, replies) {
    this.pinned.set(keyOf(question, request), replies);
  }
}
