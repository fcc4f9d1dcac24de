// The pictures that a scene can name: the examples, and the visitor's own, which go to the server when first needed.
import { savedPhoto, savePhoto } from "../core/browser-storage.js";
import { arriving, Refusal } from "../core/transport.js";
import { isOwn, OWN_PICTURE } from "../scene/scene.js";
import { toSend } from "./shrink-for-upload.js";

/** @import { Transport } from "../core/transport.js" */

/**
 * The server's name for a picture, and the picture as the server read it.
 * @typedef {{ name: string, blob: Promise<Blob>, image: Promise<ImageBitmap> }} Arrival
 */

const MOST_REMEMBERED = 20; // for Back
export const MOST_IN_THE_GALLERY = 200;

/** One picture. If its way to the server fails, or the server drops it, it is sent again when it is next wanted. */
class Picture {
  /** @type {Promise<Arrival> | null} */
  #arrival = null;
  /** @type {string | null} The server's, so that a page that is closing need not wait for a promise. */
  #name = null;
  #sending = new AbortController();
  #send;
  #delete;

  /**
   * @param {(signal: AbortSignal) => Promise<Arrival>} send
   * @param {(name: string) => void} [remove]
   * @param {Blob} [file]
   */
  constructor(send, remove, file) {
    this.#send = send;
    this.#delete = remove;
    this.file = file;
  }

  ensureUploaded() {
    if (this.#arrival) return this.#arrival;
    this.#sending = new AbortController();
    const arrival = this.#send(this.#sending.signal);
    this.#arrival = arrival;
    arrival
      .then(({ name, image }) => {
        if (this.#arrival === arrival) this.#name = name;
        else this.#delete?.(name);
        return image;
      })
      .catch(() => {
        if (this.#arrival === arrival) this.forget();
      });
    return arrival;
  }

  /** Have the server drop it. */
  forget() {
    this.#sending.abort();
    if (this.#name) this.#delete?.(this.#name);
    this.#name = null;
    this.#arrival = null;
  }
}

/** @typedef {Picture} Frame */

export class Pictures {
  /** @type {Map<string, Picture>} */
  #byName = new Map();
  /** @type {Map<string, File>} The files that the visitor has brought, by their names in scenes. */
  gallery = new Map();
  /** @type {Map<string, { blob: Blob, file: Blob, image?: Promise<ImageBitmap> }>} A talk's: `blob` to show, and `file` to send. */
  pinned = new Map();

  /** @param {Transport} transport @param {import("../core/types.js").Setup} setup */
  constructor(transport, setup) {
    this.transport = transport;
    this.setup = setup;
  }

  /** @param {string} name */
  examplePath(name) {
    return `example?${new URLSearchParams({ name, version: this.setup.examples_version })}`;
  }

  /** Returns its name in scenes. @param {Blob} file */
  add(file, prefix = OWN_PICTURE) {
    const name = newName(prefix);
    this.#remember(
      name,
      this.#own(async () => file, file),
    );
    return name;
  }

  /** Returns the name of the first. The oldest make room. @param {File[]} files */
  addToGallery(files) {
    const added = files
      .slice(0, MOST_IN_THE_GALLERY)
      .map((file) => /** @type {const} */ ([newName(OWN_PICTURE), file]));
    this.#setGallery([...added, ...this.gallery]);
    return added[0][0];
  }

  /** Adds a picture that `add` has named, such as the camera's. @param {string} name @param {string} fileName */
  keepInGallery(name, fileName) {
    const { file } = this.get(name);
    if (file) this.#setGallery([[name, new File([file], fileName)], ...this.gallery]);
  }

  /** Adds the photos from before a reload, after any that have come since. @param {Map<string, File>} files */
  restoreGallery(files) {
    this.#setGallery([...this.gallery, ...files]);
  }

  /** @param {(readonly [string, File])[]} entries The newest come first. */
  #setGallery(entries) {
    this.gallery = new Map(entries.slice(0, MOST_IN_THE_GALLERY));
  }

  /** @param {string} name @returns {Picture} */
  get(name) {
    const known = this.#byName.get(name);
    if (known) return known;
    const file = this.gallery.get(name) ?? this.pinned.get(name)?.file;
    return this.#remember(
      name,
      isOwn(name) ? this.#own(async () => file ?? savedPhoto(name), file) : this.#example(name),
    );
  }

  /** As the server read it. @param {string} name */
  async image(name) {
    const pinned = this.pinned.get(name);
    if (!pinned) return (await this.get(name).ensureUploaded()).image;
    pinned.image ??= createImageBitmap(pinned.blob);
    return pinned.image;
  }

  /** The same, as a JPEG. @param {string} name */
  async blob(name) {
    return this.pinned.get(name)?.blob ?? (await this.get(name).ensureUploaded()).blob;
  }

  /** A camera's frame, already on its way. @param {Blob} file */
  sendAhead(file) {
    const frame = this.#own(async () => file, file);
    frame.ensureUploaded();
    return frame;
  }

  /** @param {string} name @param {Frame} frame */
  replace(name, frame) {
    this.#byName.get(name)?.forget();
    this.#byName.set(name, frame);
  }

  /** Keep it over a reload. @param {string} name */
  save(name) {
    const file = this.#byName.get(name)?.file;
    if (file) savePhoto(name, file);
  }

  /** The server drops all of the visitor's pictures but these and a talk's; with none given, all. @param {(string | null)[]} kept */
  forgetOthers(...kept) {
    for (const [name, picture] of this.#byName) {
      const isNeeded = kept.includes(name) || (kept.length > 0 && this.pinned.has(name));
      if (!isNeeded && isOwn(name)) picture.forget();
    }
  }

  /** @param {string} name @param {Picture} picture */
  #remember(name, picture) {
    this.#byName.set(name, picture);
    if (this.#byName.size > MOST_REMEMBERED) {
      const [[oldestName, oldest]] = this.#byName;
      oldest.forget();
      this.#byName.delete(oldestName);
    }
    return picture;
  }

  /** @param {string} name */
  #example(name) {
    return new Picture(async (signal) => {
      const file = this.transport.blob(this.examplePath(name), { signal }).catch(blamePicture);
      return { name, blob: file, image: file.then((blob) => arriving(createImageBitmap(blob))) };
    });
  }

  /** @param {() => Promise<Blob | undefined>} read @param {Blob} [file] */
  #own(read, file) {
    const { transport } = this;
    const { picture_limit: limit, picture_pixels } = this.setup;

    /** @param {AbortSignal} signal */
    async function send(signal) {
      const body = await read();
      if (!body) throw new Refusal("This browser no longer has your photo. Choose it again.");
      if (body.size > limit) throw new Refusal(`The file is larger than the limit of ${limit / 2 ** 20} MB.`);
      const sent = await toSend(body, picture_pixels, transport);
      try {
        return await transport.request("pictures", { method: "POST", body: sent, signal });
      } catch (error) {
        const isReadable = await body
          .slice(0, 1)
          .arrayBuffer()
          .then(Boolean, () => false);
        throw isReadable ? error : new Refusal("The file cannot be read. It may be a folder, or have been moved.");
      }
    }

    return new Picture(
      async (signal) => {
        const response = await send(signal).catch(blamePicture);
        const blob = arriving(response.blob());
        return { name: String(response.headers.get("X-Picture")), blob, image: arriving(blob.then(createImageBitmap)) };
      },
      (name) => transport.request(`pictures/${name}`, { method: "DELETE", keepalive: true }).catch(() => {}),
      file,
    );
  }
}

/** @param {string} prefix */
export const newName = (prefix) => prefix + crypto.getRandomValues(new Uint32Array(2)).join("-");

/** @param {Error} error @returns {never} */
function blamePicture(error) {
  throw error instanceof Refusal ? new Refusal(error.message, { about: "picture" }) : error;
}
