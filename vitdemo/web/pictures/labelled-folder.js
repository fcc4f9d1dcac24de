// A visitor's labelled folder or zip. It goes to the server when first needed, and again if the server has dropped it.
import { dismiss, showProgress } from "../core/notices.js";
import { brokenOff, Refusal } from "../core/transport.js";

/** @import { Listed } from "./dropped-files.js" */
/** @typedef {{ name: Promise<string>, sending: AbortController }} Arrival One upload of the folder. */

export class Folder {
  /** @type {Arrival | null} */
  #arrival = null;
  /** The server's name for it. */
  name = "";

  /**
   * @param {import("../scene/store.js").Store} store
   * @param {string} title
   * @param {File | Listed[]} content A zip, or the files of a folder.
   */
  constructor(store, title, content) {
    this.store = store;
    this.title = title;
    this.content = content;
  }

  /**
   * Yields each reply to a question about it.
   * @param {string} question @param {object} request @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<import("../core/transport.js").Reply>}
   */
  async *replies(question, request, signal, maySendAgain = true) {
    const subject = {};
    const arrival = this.#ensureUploaded();
    try {
      const folder = await arrival.name;
      for await (const reply of this.store.transport.replies(question, { ...request, folder }, signal)) {
        if (reply.status) {
          showProgress(subject, reply.status, reply.fraction);
        } else {
          dismiss(subject);
          yield reply;
        }
      }
    } catch (error) {
      if (!maySendAgain || !this.#mustSendAgain(error, arrival)) throw error;
      yield* this.replies(question, request, signal, false);
    } finally {
      dismiss(subject);
    }
  }

  /**
   * Merges the replies to a question, and publishes them as they come.
   * @param {string} question @param {object} request @param {AbortSignal} signal @param {(soFar: any) => void} publish
   * @returns {Promise<any>}
   */
  async fillIn(question, request, signal, publish) {
    let soFar = { done: 0 };
    for await (const reply of this.replies(question, request, signal)) {
      soFar = { ...soFar, ...reply };
      publish(soFar);
    }
    if (soFar.done < 1) throw brokenOff();
    return soFar;
  }

  /**
   * The path of a thumbnail; or with a model, of the pixels that it was given.
   * @param {{ file: string, model?: string }} which
   */
  picturePath(which) {
    return `folders/${this.name}?${new URLSearchParams(which)}`;
  }

  /** @param {{ file: string, model?: string }} which @returns {Promise<Blob>} */
  async picture(which, maySendAgain = true) {
    const arrival = this.#ensureUploaded();
    try {
      await arrival.name;
      return await this.store.transport.blob(this.picturePath(which));
    } catch (error) {
      if (!maySendAgain || !this.#mustSendAgain(error, arrival)) throw error;
      return this.picture(which, false);
    }
  }

  /** Have the server drop it. */
  forget() {
    this.#arrival?.sending.abort();
    if (this.name)
      this.store.transport.request(`folders/${this.name}`, { method: "DELETE", keepalive: true }).catch(() => {});
    this.#arrival = null;
  }

  /** Starts the upload, unless it is under way or done. */
  #ensureUploaded() {
    if (this.#arrival) return this.#arrival;
    const sending = new AbortController();
    const arrival = { name: this.#send(sending.signal), sending };
    this.#arrival = arrival;
    arrival.name.catch(() => this.#discard(arrival));
    return arrival;
  }

  /** Many requests can fail at once, and all of them share the next upload. @param {Arrival} arrival */
  #discard(arrival) {
    if (this.#arrival === arrival) this.#arrival = null;
  }

  /**
   * The server drops a folder when it restarts, and when the folder has not been used for a while.
   * @param {unknown} error @param {Arrival} arrival The upload that the failed request relied on.
   */
  #mustSendAgain(error, arrival) {
    if (!(error instanceof Refusal && error.isForgotten)) return false;
    this.#discard(arrival);
    return this.store.folder === this && !arrival.sending.signal.aborted;
  }

  /** @param {AbortSignal} signal */
  async #send(signal) {
    const { content, store } = this;
    const isZip = content instanceof File;
    const listing = isZip ? [] : content.map(({ path, file }) => [path, file.size]);
    const body = isZip ? content : new Blob([`${JSON.stringify(listing)}\n`, ...content.map(({ file }) => file)]);
    const limit = store.setup.training.bytes;
    if (body.size > limit)
      throw new Refusal(`The server takes ${limit / 2 ** 20} MB at a time. For more, use the command line.`);
    const options = { method: "POST", body, signal };
    this.name = (await store.transport.json(`folders/new${isZip ? "?zip" : ""}`, options)).name;
    return this.name;
  }
}
