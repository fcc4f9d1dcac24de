// Shows a verdict with the groups of pictures that it is about: doubtful labels, or what one model fixed and broke.
import { element, setText } from "./dom.js";
import { Gallery } from "./review-gallery.js";

/** @import { PictureGroups as Groups } from "../wire.js" */

const AT_FIRST = 8; // A group starts with this many pictures, so that the next group is in view.

export class PictureGroups {
  #verdict = element("p", { class: "verdict" });
  element = element("div", { class: "stack" });
  /** @type {Gallery[]} */
  #galleries = [];
  /** @type {Groups | null} */
  #shown = null;
  #source;

  /** @param {import("./review-gallery.js").PictureSource} source */
  constructor(source) {
    this.#source = source;
  }

  /** @param {Groups | null} shown */
  show(shown) {
    if (shown === this.#shown) return;
    this.#shown = shown;
    setText(this.#verdict, shown?.verdict ?? "");
    this.element.replaceChildren(this.#verdict);
    this.#galleries = (shown?.groups ?? []).map(({ heading, pictures }, _, groups) => {
      const gallery = new Gallery(this.#source, groups.length > 1 ? AT_FIRST : undefined);
      gallery.show(pictures);
      this.element.append(element("h3", {}, heading), gallery.element);
      return gallery;
    });
  }

  /** @param {number | null} id */
  mark(id) {
    for (const gallery of this.#galleries) gallery.mark(id);
  }
}
