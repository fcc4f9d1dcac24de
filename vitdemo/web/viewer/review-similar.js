// Shows the training pictures that are most similar to one picture, with their labels and why the two are alike.
import { bitmap, button, bytes, element, press, setText } from "./dom.js";
import { PatchCanvas } from "./patch-canvas.js";
import { Gallery } from "./review-gallery.js";

/** @import { EncodedSimilar, ReviewSummary } from "../wire.js" */

const MOST_OFFERED = 48; // The row to choose from has this many pictures.

export class Similar {
  choice = element("div", { class: "stack one-row" }, element("h3"));
  #verdict = element("p", { class: "quiet" });
  #tiles = element("div", { class: "gallery neighbours" });
  #canvases = [new PatchCanvas("The chosen picture"), new PatchCanvas("The similar picture")];
  #caption = element("p", { class: "quiet" });
  #why = element(
    "div",
    { class: "stack" },
    element("h3", {}, "Why they are alike"),
    element(
      "div",
      { class: "alike" },
      this.#canvases.map((canvas) => canvas.element),
    ),
    this.#caption,
  );
  element = element(
    "div",
    { class: "stack", hidden: true },
    element("h3", {}, "Most similar, with label and similarity"),
    this.#tiles,
    this.#why,
    this.#verdict,
  );
  /** @type {EncodedSimilar | null} */
  #shown = null;
  #choices = 0;
  /** @type {ReviewSummary | null} */
  #summary = null;
  /** @type {number | null} */
  #chosen = null;
  #gallery;

  /** @param {import("./review-gallery.js").PictureSource} source The reviewed pictures. */
  constructor(source) {
    this.#gallery = new Gallery(source);
    this.choice.append(this.#gallery.element);
  }

  /**
   * Offers the worst mistakes to choose from, or the least confident answers if there is no mistake. Another picture
   * that was chosen on another page comes first, so that the row always shows which picture the search is about.
   * @param {ReviewSummary | null} summary @param {number | null} chosen
   */
  offer(summary, chosen, most = MOST_OFFERED) {
    if (summary === this.#summary && chosen === this.#chosen) return;
    const { pictures = [], mistakes = 0 } = summary ?? {};
    const count = Math.min(mistakes || most, most);
    const other = pictures.slice(count).filter(({ id }) => id === chosen);
    if (other.length || summary !== this.#summary) this.#gallery.show([...other, ...pictures.slice(0, count)]);
    this.#summary = summary;
    this.#chosen = chosen;
    setText(this.choice.children[0], mistakes ? "Choose a mistake" : "Choose a picture");
    this.#gallery.mark(chosen);
    this.showTheChosen();
  }

  /** Brings the chosen picture into view. That has no effect while the page is hidden. */
  showTheChosen() {
    this.#gallery.scrollToMarked();
  }

  /** @param {EncodedSimilar | null} similar */
  show(similar) {
    if (similar === this.#shown) return;
    this.#shown = similar;
    this.element.hidden = !similar;
    if (!similar) return;
    this.#why.hidden = !similar.neighbours.length;
    setText(this.#verdict, similar.verdict);
    const tiles = similar.neighbours.map(({ title, lines, picture }, place) => {
      const image = element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" });
      const content = [image, ...lines.map((line) => element("span", {}, line))];
      return button(content, () => this.#choose(similar, place), { title, "aria-label": title });
    });
    this.#tiles.replaceChildren(...tiles);
    if (tiles.length) this.#choose(similar, 0);
  }

  /** @param {EncodedSimilar} similar @param {number} chosen */
  async #choose(similar, chosen) {
    this.#choices += 1;
    const turn = this.#choices;
    const { title, picture, maps } = similar.neighbours[chosen];
    for (const [place, tile] of [...this.#tiles.children].entries()) press(tile, place === chosen);
    setText(this.#caption, `The bright patches make the two pictures alike to the model. On the right is ${title}`);
    const pictures = await Promise.all([similar.picture, picture].map(bitmap));
    if (turn !== this.#choices) return;
    for (const [side, each] of pictures.entries()) {
      const { grid, levels } = maps[side];
      const aspect = each.width / each.height;
      this.#canvases[side].draw({ picture: each, grid, aspect, levels: bytes(levels) });
    }
  }
}
