// Runs the page on recorded replies in place of a server, in an exported talk and in the copy that rehearses a talk.
import { Runs } from "../core/training-runs.js";
import { Transport } from "../core/transport.js";
import { Store } from "../scene/store.js";
import { Refusal } from "../viewer/errors.js";
import { sleep } from "../viewer/retry.js";

/** @import { PictureQuestion, Question, ReplyTo, SceneRequest } from "../core/message-types.js" */
/** @import { Setup } from "../wire.js" */

/**
 * A source of recorded replies. Its functions reject, with a message for the visitor, if they have no answer.
 * @typedef {object} Source
 * @property {(question: PictureQuestion, request: SceneRequest<PictureQuestion>) => Promise<ReplyTo<Question>[]>}
 *   repliesTo
 * @property {(path: string) => Promise<unknown>} fileAt Returns the JSON that the server has at this path.
 * @property {import("../pictures/pictures.js").Pictures["pinned"]} pictures All pictures that are shown, including the
 *   examples.
 * @property {boolean} hasEveryLayer Whether to load the patch maps of all layers, so that pointing works everywhere.
 */

const POLL_MILLISECONDS = 15;

/** Passes the page's questions on to a source, and knows whether the page is still waiting for an answer. */
export class Recording {
  /** @type {{ isBusy: boolean, error: Error | null }[]} The queries of all widgets. */
  queries = [];
  #waiting = 0;

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  /** Waits until no widget expects an answer any more. @param {() => boolean} isCancelled */
  async untilIdle(isCancelled) {
    const isWaiting = () => this.#waiting > 0 || this.queries.some(({ isBusy, error }) => isBusy && !error);
    do await sleep(POLL_MILLISECONDS);
    while (isWaiting() && !isCancelled());
  }

  /** @template {PictureQuestion} Q @param {Q} question @param {SceneRequest<Q>} request */
  repliesTo(question, request) {
    return /** @type {Promise<ReplyTo<Q>[]>} */ (this.#waitFor(this.source.repliesTo(question, request)));
  }

  /** @param {string} path */
  async responseAt(path) {
    return new Response(JSON.stringify(await this.#waitFor(this.source.fileAt(path))));
  }

  /** @template T @param {Promise<T>} answer */
  async #waitFor(answer) {
    this.#waiting += 1;
    try {
      return await answer;
    } catch (error) {
      throw new Refusal(/** @type {Error} */ (error).message);
    } finally {
      this.#waiting -= 1;
    }
  }
}

/**
 * Returns a store and runs for `showPage` that take their answers from a source.
 * @param {Setup} setup @param {Source} source
 */
export async function openRecording(setup, source) {
  const recording = new Recording(source);
  const transport = new Transport("data:,", "", async () => {});
  transport.request = (path) => recording.responseAt(path);
  const store = new Store({ ...setup, is_whole_page: true }, transport);
  store.recording = recording;
  store.pictures.pinned = source.pictures;
  const runs = new Runs(store);
  await runs.refresh();
  return { store, runs, recording };
}
