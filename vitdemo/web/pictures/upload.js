// Tracks one picture or folder on the server. It is uploaded when first needed, and again if the server has dropped it.
import { Refusal, UploadExpired } from "../viewer/errors.js";
import { retry } from "../viewer/retry.js";

/**
 * @template {{ name: string, image?: Promise<unknown> }} Receipt
 * `name` is the server's name for the upload. If `image` fails to arrive, the upload counts as failed.
 */
export class Upload {
  /** @type {Promise<Receipt> | null} */
  #receipt = null;
  /** @type {string | null} The name is also kept outside the promise, because a closing page cannot wait for one. */
  #name = null;
  #sending = new AbortController();
  #send;
  #delete;

  /**
   * @param {(signal: AbortSignal) => Promise<Receipt>} send
   * @param {(name: string) => void} [remove] Deletes the upload from the server.
   * @param {Blob} [file] The original file, if the browser should be able to store it.
   */
  constructor(send, remove, file) {
    this.#send = send;
    this.#delete = remove;
    this.file = file;
  }

  /** Starts the upload, unless it is under way, done or refused. */
  ensureUploaded() {
    if (this.#receipt) return this.#receipt;
    this.#sending = new AbortController();
    const receipt = this.#send(this.#sending.signal);
    this.#receipt = receipt;
    receipt
      .then(({ name, image }) => {
        if (this.#receipt === receipt) this.#name = name;
        else this.#delete?.(name);
        return image;
      })
      .catch((error) => {
        if (this.#receipt === receipt && !(error instanceof Refusal)) this.forget();
      });
    return receipt;
  }

  /**
   * Makes a request that names the upload. If the server has dropped it, the next use uploads it again.
   * @template T @param {(name: string) => Promise<T>} request
   */
  async use(request) {
    const receipt = this.ensureUploaded();
    try {
      return await request((await receipt).name);
    } catch (error) {
      // Many requests can fail at once, and all of them share the next upload.
      if (error instanceof UploadExpired && this.#receipt === receipt) this.forget();
      throw error;
    }
  }

  /** Stops the upload, or deletes it from the server. */
  forget() {
    this.#sending.abort();
    if (this.#name) this.#delete?.(this.#name);
    this.#name = null;
    this.#receipt = null;
  }
}

/** Repeats a request once if an upload that it uses has expired. @template T @param {() => Promise<T>} request */
export const retryIfExpired = (request) => retry(request, { on: UploadExpired, tries: 2, firstPause: 0 });
