// Opens the pictures of a review in Explore, and shows the one that is open in its own colours beside its map.
import { report } from "../core/notices.js";
import { defaultClassMap } from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { PhotoInColour } from "../viewer/photo-in-colour.js";

/** @import { LabelledFolder } from "../pictures/labelled-folder.js" */
/** @import { Cue } from "../viewer/photo-in-colour.js" */
/** @import { PictureSource } from "../viewer/review-gallery.js" */
/** @import { ReviewedPicture } from "../wire.js" */

export class Picks {
  /** @type {string[] | null} The classes with which the review has scored a model that reads text. */
  phrases = null;
  /** @type {{ picture: ReviewedPicture, source: PictureSource, name: string, photo: ImageBitmap, cue?: Cue } | null} */
  #picked = null;
  /** @type {Map<PictureSource, ReviewedPicture>} */
  #lastOf = new Map();
  #turns = 0;
  #inColour;

  /** @param {import("../scene/store.js").Store} store @param {HTMLElement} stage */
  constructor(store, stage) {
    this.store = store;
    this.#inColour = new PhotoInColour(stage);
  }

  /** The picked picture, unless the visitor has gone on to another. */
  get onShow() {
    return this.#picked?.name === this.store.scene.picture ? this.#picked : null;
  }

  /** Returns the id of the picture on show, if it is from this source. @param {PictureSource} source */
  markedIn(source) {
    return this.onShow?.source === source ? this.onShow.picture.id : null;
  }

  /** Returns the picture that was last opened from this source. @param {PictureSource} source */
  lastOf(source) {
    return this.#lastOf.get(source) ?? null;
  }

  /** Forgets the picks, also one whose picture is still on its way. */
  clear() {
    this.#picked = null;
    this.#lastOf.clear();
    this.#turns += 1;
  }

  draw() {
    const { view, second, presenting } = this.store.scene;
    const shown = view.look === "photo" || second || presenting ? null : this.onShow;
    this.#inColour.show(shown?.photo ?? null, shown?.cue);
  }

  /** @param {() => LabelledFolder | null} folder @returns {PictureSource} */
  sourceOf(folder) {
    /** @type {PictureSource} */
    const source = {
      thumbnailOf: ({ file }) => this.store.transport.base + folder()?.picturePath({ file }),
      open: (picture, cue) => this.#open(folder(), source, picture, cue),
      // Fetching the picture sends the folder again if the server has dropped it.
      async renewThumbnail(picture) {
        const [outcome] = await Promise.allSettled([folder()?.picture({ file: picture.file })]);
        return outcome.status === "fulfilled" ? source.thumbnailOf(picture) : null;
      },
    };
    return source;
  }

  /**
   * The scene gets exactly the pixels that were scored, so that Explore gives the same answer.
   * @param {LabelledFolder | null} folder @param {PictureSource} source @param {ReviewedPicture} picture
   * @param {Cue} [cue]
   */
  async #open(folder, source, picture, cue) {
    const { store } = this;
    const { model } = store;
    if (!folder) return;
    this.#turns += 1;
    const turn = this.#turns;
    const fetching = folder.picture({ file: picture.file, model: model.name });
    const [outcome] = await Promise.allSettled([Promise.all([fetching, fetching.then(createImageBitmap)])]);
    if (turn !== this.#turns) return;
    if (outcome.status === "rejected") return report(outcome.reason);
    const [file, photo] = outcome.value;
    this.#picked = { picture, source, name: store.pictures.add(file), photo, cue };
    this.#lastOf.set(source, picture);
    const typed = this.phrases ? { phrases: this.phrases } : {};
    const view = { kind: defaultClassMap(store.catalogue), target: picture.target, against: picture.against };
    store.go({ picture: this.#picked.name, patch_size: model.patch_size, edits: UNEDITED, view, ...typed });
  }
}
