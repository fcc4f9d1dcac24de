// Shows a review's score, its confusion matrix or its plots of values, and its pictures with the worst mistakes first.
import { Choices } from "./choice-buttons.js";
import { confusionTable } from "./confusion-matrix.js";
import { element, press, setText } from "./dom.js";
import { Gallery } from "./review-gallery.js";
import { setTextWithTerms } from "./terms.js";
import { valuePlot } from "./value-plot.js";

/** @import { ReviewSummary as Summary } from "../wire.js" */

export class Mistakes {
  headline = element("p", { class: "headline" });
  #notes = element("ul", { class: "quiet" });
  #leftOutCount = element("summary");
  #leftOutFiles = element("div", { class: "quiet" });
  #leftOut = element("details", {}, this.#leftOutCount, this.#leftOutFiles);
  #remarks = element("div", { class: "remarks", hidden: true }, this.#notes, this.#leftOut);
  #matrix = element("div");
  #legend = element("p", { class: "quiet" });
  element = element("div", { class: "page-of-review" }, this.#remarks, this.#matrix, this.#legend);
  /** @type {Summary | null} */
  #summary = null;
  /** @type {number[] | null} */
  #cell = null;
  #output = 0; // A regressor's plot is of this output.
  #outputs = new Choices("Output to plot", (output) => this.#showPlot(output));
  /** @type {number | null} */
  #picked = null;
  #source;
  #gallery;

  /** @param {import("./review-gallery.js").PictureSource} source */
  constructor(source) {
    this.#source = source;
    this.#gallery = new Gallery(source);
    this.element.append(this.#gallery.element);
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
    }
    this.#filter(this.#cell);
  }

  /** @param {number | null} id */
  mark(id) {
    this.#picked = id;
    this.#gallery.mark(id);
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
    if (picture && this.#source.thumbnailOf(picture)) this.#source.open({ ...picture, target });
  }

  #drawRemarks() {
    const { notes = [], left_out = [], left_out_count = 0 } = this.#summary ?? {};
    this.#remarks.hidden = !notes.length && !left_out_count;
    this.#notes.replaceChildren(...notes.map((note) => element("li", {}, note)));
    this.#leftOut.hidden = !left_out_count;
    setText(this.#leftOutCount, `Files left out: ${left_out_count}.`);
    this.#leftOutFiles.replaceChildren(...left_out.map((line) => element("p", {}, line)));
  }

  /** @param {number[] | null} cell */
  #filter(cell) {
    this.#cell = cell;
    const { pictures = [], classes = [], plots = [], mistakes = 0 } = this.#summary ?? {};
    const fitting = cell ? pictures.filter((picture) => String(picture.cell) === String(cell)) : pictures;
    for (const table of this.#matrix.querySelectorAll("table")) {
      for (const each of table.querySelectorAll("button")) press(each, each.dataset.cell === String(cell));
    }
    let legend = `In this confusion matrix, rows are true classes and columns are answers. Mistakes: ${mistakes}. The most confident come first, with the wrong answer struck out. Choose one to see why.`;
    if (!mistakes) legend = "The model made no mistakes. Its least confident answers come first.";
    if (plots.length)
      legend = "A dot on the dashed line is an exact answer. The largest errors come first. Choose one to see why.";
    if (cell)
      legend = `These pictures show “${classes[cell[0]]}”, and the model answered “${classes[cell[1]]}”. Choose the cell again to see all pictures.`;
    setTextWithTerms(this.#legend, this.#summary ? legend : "");
    this.#gallery.show(fitting);
  }
}
