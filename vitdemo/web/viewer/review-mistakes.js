// Shows a review's score, its confusion matrix or its plots of values, and its pictures with the worst mistakes first.
import { Choices } from "./choice-buttons.js";
import { confusionTable } from "./confusion-matrix.js";
import { button, element, press, setText } from "./dom.js";
import { setTextWithTerms } from "./terms.js";
import { valuePlot } from "./value-plot.js";

/** @import { ReviewedPicture, ReviewReply } from "../wire.js" */

/** @typedef {Omit<ReviewReply, "done">} Summary */

export const PAGES = [
  { value: "mistakes", text: "Mistakes" },
  {
    value: "shortcuts",
    text: "Shortcuts",
    title: "This shows which part of the pictures the model uses to recognise each class.",
  },
];
const AT_A_TIME = 48; // The gallery starts with this many pictures.

export class Mistakes {
  headline = element("p", { class: "headline" });
  #notes = element("p", { class: "quiet" });
  #leftOutCount = element("summary");
  #leftOutFiles = element("div", { class: "quiet" });
  #leftOut = element("details", {}, this.#leftOutCount, this.#leftOutFiles);
  remarks = element("div", { class: "remarks", hidden: true }, this.#notes, this.#leftOut);
  #matrix = element("div");
  #legend = element("p", { class: "quiet" });
  #gallery = element("div", { class: "gallery" });
  #more = button("Show more", () => this.#filter(this.#cell, this.#count + 4 * AT_A_TIME), { hidden: true });
  element = element("div", { class: "page-of-review" }, this.#matrix, this.#legend, this.#gallery, this.#more);
  /** @type {Summary | null} */
  #summary = null;
  /** @type {number[] | null} */
  #cell = null;
  #count = AT_A_TIME;
  #output = 0; // A regressor's plot is of this output.
  #outputs = new Choices("Output to plot", (output) => this.#showPlot(output));
  /** @type {number | null} */
  #picked = null;
  /** @type {Map<number, HTMLElement>} Tiles are reused, so that their pictures are not fetched or drawn again. */
  #tiles = new Map();

  /**
   * @param {(picture: ReviewedPicture) => string | null} thumbnailOf
   * @param {(picture: ReviewedPicture) => void} onPick
   * @param {(picture: ReviewedPicture) => Promise<string | null>} [renewThumbnail] Gives a new address for one that
   *   failed to load.
   */
  constructor(thumbnailOf, onPick, renewThumbnail) {
    this.renewThumbnail = renewThumbnail;
    this.thumbnailOf = thumbnailOf;
    this.onPick = onPick;
  }

  /** @param {Summary | null} summary */
  show(summary) {
    if (summary === this.#summary) return;
    if (String(summary?.classes) !== String(this.#summary?.classes)) this.#cell = null;
    this.#summary = summary;
    setText(this.headline, summary?.headline ?? "");
    this.#drawRemarks();
    this.#matrix.replaceChildren();
    if (summary?.plots.length) {
      this.#showPlot(this.#output < summary.plots.length ? this.#output : 0);
    } else if (summary) {
      const toggle = (/** @type {number[]} */ cell) => this.#filter(String(cell) === String(this.#cell) ? null : cell);
      this.#matrix.append(confusionTable(summary.confusion, summary.classes, toggle));
    } else {
      this.#tiles.clear();
    }
    this.#filter(this.#cell, summary ? this.#count : AT_A_TIME);
  }

  /** @param {number | null} id */
  mark(id) {
    this.#picked = id;
    for (const [each, tile] of this.#tiles) press(tile, each === id);
    for (const dot of this.#matrix.querySelectorAll("circle.picked")) dot.classList.remove("picked");
    for (const dot of this.#matrix.querySelectorAll(`circle[data-id="${id}"]`)) {
      dot.classList.add("picked");
      dot.parentNode?.append(dot); // The last dot is drawn on top.
    }
  }

  /** @param {number} output */
  #showPlot(output) {
    const plots = this.#summary?.plots ?? [];
    const options = plots.map(({ label }, value) => ({ value, text: label }));
    this.#output = output;
    this.#outputs.show(options, output);
    this.#outputs.element.hidden = plots.length < 2;
    const plot = valuePlot(plots[output], (id) => this.#pickDot(id, output));
    if (this.#outputs.element.parentNode) this.#matrix.lastElementChild?.replaceWith(plot);
    else this.#matrix.append(this.#outputs.element, plot);
    this.mark(this.#picked);
  }

  /** @param {number} id @param {number} target The output whose plot has the dot. */
  #pickDot(id, target) {
    const picture = this.#summary?.pictures.find((each) => each.id === id);
    if (picture && this.thumbnailOf(picture)) this.onPick({ ...picture, target });
  }

  #drawRemarks() {
    const { notes = [], left_out = [], left_out_count = 0 } = this.#summary ?? {};
    this.remarks.hidden = !notes.length && !left_out_count;
    setText(this.#notes, notes.join(" "));
    this.#leftOut.hidden = !left_out_count;
    setText(this.#leftOutCount, `Files left out: ${left_out_count}.`);
    this.#leftOutFiles.replaceChildren(...left_out.map((line) => element("p", {}, line)));
  }

  /** @param {number[] | null} cell @param {number} count */
  #filter(cell, count = AT_A_TIME) {
    this.#cell = cell;
    this.#count = count;
    const { pictures = [], classes = [], plots = [], mistakes = 0 } = this.#summary ?? {};
    const fitting = cell ? pictures.filter((picture) => String(picture.cell) === String(cell)) : pictures;
    for (const table of this.#matrix.querySelectorAll("table")) {
      for (const each of table.querySelectorAll("button")) press(each, each.dataset.cell === String(cell));
    }
    let legend = `In this confusion matrix, rows are true classes and columns are answers. Mistakes: ${mistakes}. The most confident come first. Choose one to see why.`;
    if (!mistakes) legend = "The model made no mistakes. Its least confident answers come first.";
    if (plots.length)
      legend = "A dot on the dashed line is an exact answer. The largest errors come first. Choose one to see why.";
    if (cell)
      legend = `These pictures show “${classes[cell[0]]}”, and the model answered “${classes[cell[1]]}”. Choose the cell again to see all pictures.`;
    setTextWithTerms(this.#legend, this.#summary ? legend : "");
    const tiles = fitting.slice(0, count).map((picture) => this.#tile(picture));
    if (tiles.some((tile, place) => tile !== this.#gallery.children[place])) this.#gallery.replaceChildren(...tiles);
    while (this.#gallery.children.length > tiles.length) this.#gallery.lastElementChild?.remove();
    this.#more.hidden = fitting.length <= count;
    this.mark(this.#picked);
  }

  /** @param {ReviewedPicture} picture */
  #tile(picture) {
    const { id, file, title, lines, against } = picture;
    let tile = this.#tiles.get(id);
    if (tile?.title !== title) {
      const src = this.thumbnailOf(picture);
      const content = [
        src ? this.#thumbnail(picture, src) : element("span", {}, file.split("/").at(-1)),
        ...lines.map((line, place) => element(against !== null && place === 0 ? "s" : "span", {}, line)),
      ];
      tile = button(content, () => this.onPick(picture), { title, "aria-label": title, disabled: !src });
      this.#tiles.set(id, tile);
    }
    return tile;
  }

  /** @param {ReviewedPicture} picture @param {string} src */
  #thumbnail(picture, src) {
    const image = element("img", { src, alt: "", loading: "lazy" });
    image.onerror = async () => {
      const renewed = await this.renewThumbnail?.(picture);
      if (renewed && renewed !== image.getAttribute("src")) image.src = renewed;
    };
    return image;
  }
}
