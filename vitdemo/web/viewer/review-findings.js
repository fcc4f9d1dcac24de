// Shows what a model's answers for one class depend on: recurring cues as rows of crops, and changes such as grey or
// blur, in one list with the costliest first.
import { button, element, press, setText } from "./dom.js";

/** @import { EncodedFinding, EncodedFindings } from "../wire.js" */

export class Findings {
  #verdict = element("p", { class: "verdict" });
  #list = element("ol", { class: "findings" });
  #legend = element("p", { class: "quiet" });
  element = element("div", { class: "stack" }, this.#verdict, this.#list, this.#legend);
  /** @type {Map<string, { shown: string, row: HTMLElement }>} A row is drawn again only if its finding has changed. */
  #rows = new Map();
  /** @type {EncodedFinding[] | undefined} */
  #shown;
  #open;

  /** @param {import("./review-gallery.js").PictureSource["open"]} open */
  constructor(open) {
    this.#open = open;
  }

  /** @param {EncodedFindings | null} found */
  show(found) {
    setText(this.#verdict, found?.verdict ?? "");
    setText(this.#legend, found?.legend ?? "");
    if (found?.findings === this.#shown) return;
    this.#shown = found?.findings;
    if (!found) this.#rows.clear();
    const rows = (this.#shown ?? []).map((finding) => this.#row(finding));
    if (rows.length !== this.#list.children.length || rows.some((row, place) => row !== this.#list.children[place]))
      this.#list.replaceChildren(...rows);
  }

  /** @param {EncodedFinding} finding */
  #row(finding) {
    const shown = JSON.stringify(finding);
    const known = this.#rows.get(finding.title);
    if (known?.shown === shown) return known.row;
    const { title, cost, is_strong, result, crops, table } = finding;
    const heading = element("summary", {}, element("span", {}, title), element("b", {}, cost));
    const isOpen = known?.row.querySelector("details")?.open;
    const row = element(
      "li",
      { class: is_strong && "strong" },
      element("details", { open: isOpen }, heading, element("p", { class: "quiet" }, result), tableOf(table)),
      crops.length > 0 &&
        element(
          "div",
          { class: "cue-crops" },
          crops.map((crop) => this.#crop(crop)),
        ),
    );
    this.#rows.set(title, { shown, row });
    return row;
  }

  /** @param {EncodedFinding["crops"][number]} crop */
  #crop({ picture, image, grid, patches }) {
    const choose = (/** @type {MouseEvent} */ { currentTarget }) => {
      for (const each of this.#list.querySelectorAll(".cue-crops button")) press(each, each === currentTarget);
      this.#open(picture, { grid, patches });
    };
    const crop = element("img", { src: `data:image/jpeg;base64,${image}`, alt: "" });
    return button(crop, choose, { title: picture.title, "aria-label": `A crop of ${picture.file}` });
  }
}

/** @param {string[][]} rows The first has the headings. */
function tableOf(rows) {
  const lines = rows.map((cells, place) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(place ? "td" : "th", {}, cell)),
    ),
  );
  return rows.length > 0 && element("table", { class: "by-class" }, lines);
}
