// Holds the pictures that a scene can name: the examples and the visitor's own, which are uploaded when first needed.
import { savedPhoto, savePhoto } from "../core/browser-storage.js";
import { received } from "../core/transport.js";
import { isOwn, OWN_PICTURE } from "../scene/scene.js";
import { blame, Refusal } from "../viewer/errors.js";
import { toSend } from "./shrink-for-upload.js";
import { Upload } from "./upload.js";

/** @import { Transport } from "../core/transport.js" */
/** @import { Setup } from "../wire.js" */

/**
 * One picture. Its receipt holds the picture as the server read it, both as a JPEG and decoded.
 * @typedef {Upload<{ name: string, blob: Promise<Blob>, image: Promise<ImageBitmap> }>} PictureUpload
 */

const MOST_REMEMBERED = 20; // Back can return to this many pictures.
export const MOST_IN_THE_GALLERY = 200;

export class Pictures {
  /** @type {Map<string, PictureUpload>} */
  #byName = new Map();
  /** @type {Map<string, File>} The files that the visitor has brought, by their names in scenes. */
  gallery = new Map();
  /**
   * The pictures of talks. The page shows `blob` and uploads `file`.
   * @type {Map<string, { blob: Blob, file: Blob, image?: Promise<ImageBitmap> }>}
   */
  pinned = new Map();

  /** @param {Transport} transport @param {Setup} setup */
  constructor(transport, setup) {
    this.transport = transport;
    this.setup = setup;
  }

  /** @param {string} name */
  examplePath(name) {
    return `example?${new URLSearchParams({ name, version: this.setup.examples_version })}`;
  }

  /** Adds a picture without listing it in the gallery, and returns its name. @param {Blob} file */
  add(file, prefix = OWN_PICTURE) {
    const name = newName(prefix);
    this.#remember(
      name,
      this.#own(async () => file, file),
    );
    return name;
  }

  /**
   * Adds files to the gallery and returns the first one's name. A full gallery drops its oldest.
   * @param {File[]} files
   */
  addToGallery(files) {
    const added = files
      .slice(0, MOST_IN_THE_GALLERY)
      .map((file) => /** @type {const} */ ([newName(OWN_PICTURE), file]));
    this.#setGallery([...added, ...this.gallery]);
    return added[0][0];
  }

  /**
   * Lists a picture from `add` in the gallery, such as a camera's frame.
   * @param {string} name @param {string} fileName
   */
  keepInGallery(name, fileName) {
    const { file } = this.get(name);
    if (file) this.#setGallery([[name, new File([file], fileName)], ...this.gallery]);
  }

  /**
   * Adds the photos from before a reload, behind any that the visitor has added since.
   * @param {Map<string, File>} files
   */
  restoreGallery(files) {
    this.#setGallery([...this.gallery, ...files]);
  }

  /** @param {(readonly [string, File])[]} entries The newest come first. */
  #setGallery(entries) {
    this.gallery = new Map(entries.slice(0, MOST_IN_THE_GALLERY));
  }

  /** @param {string} name @returns {PictureUpload} */
  get(name) {
    const known = this.#byName.get(name);
    if (known) return known;
    const file = this.gallery.get(name) ?? this.pinned.get(name)?.file;
    return this.#remember(
      name,
      isOwn(name) ? this.#own(async () => file ?? savedPhoto(name), file) : this.#example(name),
    );
  }

  /** Returns the decoded picture as the server read it. @param {string} name */
  async image(name) {
    const pinned = this.pinned.get(name);
    if (!pinned) return (await this.get(name).ensureUploaded()).image;
    pinned.image ??= createImageBitmap(pinned.blob);
    return pinned.image;
  }

  /** Returns the picture as the server read it, as a JPEG. @param {string} name */
  async blob(name) {
    return this.pinned.get(name)?.blob ?? (await this.get(name).ensureUploaded()).blob;
  }

  /** Starts to upload a camera's frame that no scene names yet. @param {Blob} file */
  sendAhead(file) {
    const frame = this.#own(async () => file, file);
    frame.ensureUploaded();
    return frame;
  }

  /** @param {string} name @param {PictureUpload} frame */
  replace(name, frame) {
    this.#byName.get(name)?.forget();
    this.#byName.set(name, frame);
  }

  /** Stores a picture in the browser, so that it survives a reload. @param {string} name */
  save(name) {
    const file = this.#byName.get(name)?.file;
    if (file) savePhoto(name, file);
  }

  /**
   * Deletes the visitor's pictures from the server, except these and those of talks. With no arguments it deletes all.
   * @param {(string | null)[]} kept
   */
  forgetOthers(...kept) {
    for (const [name, picture] of this.#byName) {
      const isNeeded = kept.includes(name) || (kept.length > 0 && this.pinned.has(name));
      if (!isNeeded && isOwn(name)) picture.forget();
    }
  }

  /** @param {string} name @param {PictureUpload} picture */
  #remember(name, picture) {
    this.#byName.set(name, picture);
    if (this.#byName.size > MOST_REMEMBERED) {
      const [[oldestName, oldest]] = this.#byName;
      oldest.forget();
      this.#byName.delete(oldestName);
    }
    return picture;
  }

  /** @param {string} name @returns {PictureUpload} */
  #example(name) {
    return new Upload(async (signal) => {
      const file = this.transport.blob(this.examplePath(name), { signal }).catch(blame("picture"));
      return { name, blob: file, image: file.then((blob) => received(createImageBitmap(blob))) };
    });
  }

  /** @param {() => Promise<Blob | undefined>} read @param {Blob} [file] @returns {PictureUpload} */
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
        throw isReadable
          ? error
          : new Refusal("The file cannot be read. It may be a folder, or it may have been moved.");
      }
    }

    return new Upload(
      async (signal) => {
        const response = await send(signal).catch(blame("picture"));
        const blob = received(response.blob());
        return {
          name: String(response.headers.get("X-Picture")),
          blob,
          image: received(blob.then((jpeg) => createImageBitmap(jpeg))),
        };
      },
      (name) => transport.deleteUpload(`pictures/${name}`),
      file,
    );
  }
}

/** Returns a random name. @param {string} prefix */
export const newName = (prefix) => prefix + crypto.getRandomValues(new Uint32Array(2)).join("-");
