// Uploads a visitor's folder or zip of labelled pictures, and asks the server questions about it.
import { openReplies } from "../core/reply-stream.js";
import { Refusal } from "../viewer/errors.js";
import { PACKED_FOLDER, packFolder } from "./dropped-files.js";
import { retryIfExpired, Upload } from "./upload.js";

/** @import { FolderQuestion, FolderRequest, ReplyTo, RequestTo } from "../core/message-types.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { Listed } from "./dropped-files.js" */

export class LabelledFolder {
  /** The server's name for the folder. */
  name = "";
  #upload = new Upload(
    (signal) => this.#send(signal),
    (name) => this.store.transport.deleteUpload(`folders/${name}`),
  );

  /**
   * @param {Store} store
   * @param {string} title
   * @param {File | Listed[]} content A zip, a packed folder, or the files of a folder.
   * @param {() => boolean} [isOpen] A closed folder is never sent again. By default it is open while under review.
   */
  constructor(store, title, content, isOpen = () => store.folder === this) {
    this.isOpen = isOpen;
    this.store = store;
    this.title = title;
    this.content = content;
  }

  /**
   * Yields each reply to a question about the folder.
   * @template {FolderQuestion} Q @param {Q} question @param {FolderRequest<Q>} request @param {AbortSignal} [signal]
   * @param {LabelledFolder | null} [training] A second folder that the question needs.
   * @returns {AsyncGenerator<ReplyTo<Q>>}
   */
  async *replies(question, request, signal, training) {
    /** @param {string} folder @param {string} [training] */
    const open = (folder, training) => {
      const body = { ...request, opened: undefined, training_opened: undefined, folder, training };
      return openReplies(this.store.transport, question, /** @type {RequestTo<Q>} */ (body), signal);
    };
    yield* await this.#use((folder) => (training ? training.#use((name) => open(folder, name)) : open(folder)));
  }

  /**
   * Returns the path of a thumbnail or, given a model, of the exact pixels that the model scored.
   * @param {{ file: string, model?: string }} which
   */
  picturePath(which) {
    return `folders/${this.name}?${new URLSearchParams(which)}`;
  }

  /** @param {{ file: string, model?: string }} which */
  picture(which) {
    return this.#use(() => this.store.transport.blob(this.picturePath(which)));
  }

  /** Deletes the folder from the server. */
  forget() {
    this.#upload.forget();
  }

  /** @template T @param {(name: string) => Promise<T>} request */
  #use(request) {
    return retryIfExpired(async () => {
      if (!this.isOpen()) throw new Refusal("The folder has been closed.");
      return this.#upload.use(request);
    });
  }

  /** @param {AbortSignal} signal */
  async #send(signal) {
    const { content, store } = this;
    const body = content instanceof File ? content : packFolder(content, this.title);
    const isZip = body.type !== PACKED_FOLDER;
    const limit = store.setup.training.bytes;
    if (body.size > limit)
      throw new Refusal(`The server accepts at most ${limit / 2 ** 20} MB at a time. For more, use the command line.`);
    const created = await store.transport.json(`folders/new${isZip ? "?zip" : ""}`, { method: "POST", body, signal });
    this.name = created.name;
    return created;
  }
}
