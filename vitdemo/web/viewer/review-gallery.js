// Shows pictures of a review as a grid of tiles, each with a few words under it. Choosing a tile opens its picture.
import { button, element, press } from "./dom.js";

/** @import { ReviewedPicture } from "../wire.js" */

/**
 * Where a set of pictures comes from: a folder on the server, or a report.
 * @typedef {object} PictureSource
 * @property {(picture: ReviewedPicture) => string | null} thumbnailOf A picture without one cannot be opened.
 * @property {(picture: ReviewedPicture, cue?: import("./photo-in-colour.js").Cue) => void} open
 * @property {(picture: ReviewedPicture) => Promise<string | null>} [renewThumbnail] Gives a new address for one that
 *   failed to load.
 */

export class Gallery {
  #grid = element("div", { class: "gallery" });
  #more = button("Show more", () => this.#draw(this.#count + 4 * this.#atFirst), { hidden: true });
  element = element("div", { class: "gallery-box" }, this.#grid, this.#more);
  /** @type {ReviewedPicture[]} */
  #pictures = [];
  #count = 0;
  /** @type {number | null} */
  #marked = null;
  /** @type {Map<number, HTMLElement>} Tiles are reused, so that their pictures are not fetched or drawn again. */
  #tiles = new Map();
  #source;
  #atFirst;

  /** @param {PictureSource} source @param {number} atFirst The gallery starts with this many pictures. */
  constructor(source, atFirst = 48) {
    this.#source = source;
    this.#atFirst = atFirst;
  }

  /** @param {ReviewedPicture[]} pictures */
  show(pictures) {
    if (pictures === this.#pictures) return;
    if (!pictures.length) this.#tiles.clear();
    this.#pictures = pictures;
    this.#draw(this.#atFirst);
  }

  /** @param {number | null} id */
  mark(id) {
    this.#marked = id;
    for (const [each, tile] of this.#tiles) press(tile, each === id);
  }

  /** Scrolls a gallery of one row sideways to the marked picture, and leaves the page where it is. */
  scrollToMarked() {
    const tile = this.#grid.querySelector('[aria-pressed="true"]')?.getBoundingClientRect();
    const { left, right } = this.#grid.getBoundingClientRect();
    if (tile) this.#grid.scrollLeft += Math.min(0, tile.left - left) + Math.max(0, tile.right - right);
  }

  /** @param {number} count */
  #draw(count) {
    this.#count = count;
    const tiles = this.#pictures.slice(0, count).map((picture) => this.#tile(picture));
    if (tiles.some((tile, place) => tile !== this.#grid.children[place])) this.#grid.replaceChildren(...tiles);
    while (this.#grid.children.length > tiles.length) this.#grid.lastElementChild?.remove();
    this.#more.hidden = this.#pictures.length <= count;
    this.mark(this.#marked);
  }

  /** @param {ReviewedPicture} picture */
  #tile(picture) {
    const { id, file, title, wrong_answer, lines } = picture;
    let tile = this.#tiles.get(id);
    if (tile?.title !== title) {
      const src = this.#source.thumbnailOf(picture);
      const content = [
        src ? this.#thumbnail(picture, src) : element("span", {}, file.split("/").at(-1)),
        wrong_answer !== null && element("s", {}, wrong_answer),
        ...lines.map((line) => element("span", {}, line)),
      ];
      tile = button(content, () => this.#source.open(picture), { title, "aria-label": title, disabled: !src });
      this.#tiles.set(id, tile);
    }
    return tile;
  }

  /** @param {ReviewedPicture} picture @param {string} src */
  #thumbnail(picture, src) {
    const image = element("img", { src, alt: "", loading: "lazy" });
    image.onerror = async () => {
      const renewed = await this.#source.renewThumbnail?.(picture);
      if (renewed && renewed !== image.getAttribute("src")) image.src = renewed;
    };
    return image;
  }
}
