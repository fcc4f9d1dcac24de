// A table of numbers, or a small image, as coloured cells. Pointing at a number gives its value.
import { colourCells, MARK, paletteOf, rgbCanvas } from "../viewer/colours.js";
import { bytes, context2d, element, setText } from "../viewer/dom.js";
import { patchAt } from "../viewer/grid.js";
import { followPointer } from "../viewer/pointer.js";
import { valueReader } from "./scales.js";

/** @import { Place } from "../viewer/pointer.js" */

/**
 * @typedef {object} Layout
 * @property {import("../viewer/grid.js").Grid} shape
 * @property {string} title
 * @property {string} [rgb] In place of numbers on a scale.
 * @property {boolean} [fills] Whether it fills its box. Otherwise it keeps its `aspect`.
 * @property {number} [aspect]
 * @property {number} [share] Of the width, so that a longer row of numbers is seen to be longer.
 * @property {boolean} [gaps] Whether zero is grey.
 */

const ZERO = 128; // its level
const GREY = 110;

export class Cells {
  /** @type {import("../viewer/grid.js").Grid} */
  #shape = [1, 1];
  /** @type {((cell: number) => string) | null} */
  #valueOf = null;
  /** @type {unknown[]} What the cells were last drawn from. */
  #drawnFrom = [];
  #canvas = element("canvas", { role: "img" });
  #band = element("i", { class: "band", style: `outline-color: ${MARK}`, hidden: true });
  #readout = element("output", { class: "readout", hidden: true });
  #frame = element("div", { class: "frame" }, this.#canvas, this.#band, this.#readout);
  element = element("div", { class: "cells" }, this.#frame);

  /** @param {import("./figure-gestures.js").NumberGestures} gestures They report a row. */
  constructor({ onPoint, onTap } = {}) {
    const rowAt = (/** @type {Place} */ place) => Math.floor(patchAt(place, this.#shape) / this.#shape[1]);
    followPointer(this.#frame, {
      onPoint: (place) => {
        onPoint?.(place && rowAt(place));
        this.#showValue(place);
      },
      onTap: (place) => {
        onTap?.(rowAt(place));
        this.#showValue(place);
      },
    });
  }

  /** @param {Place | null} place */
  #showValue(place) {
    this.#readout.hidden = !place || !this.#valueOf;
    if (!place) return;
    setText(this.#readout, this.#valueOf?.(patchAt(place, this.#shape)) ?? "");
    const [x, y] = place.map((share) => 100 * share);
    Object.assign(this.#readout.style, { left: `${x}%`, top: `${y}%`, translate: `${-x}% -130%` });
  }

  /** @param {Layout & import("./scales.js").Scaled} table @param {number} [onlyRow] */
  show(table, onlyRow) {
    const { title, rgb, fills = false, aspect, share = 1, gaps } = table;
    const [rows, cols] = onlyRow === undefined ? table.shape : [1, table.shape[1]];
    const first = cols * (onlyRow ?? 0);
    const drawnFrom = [table.levels, table.values, first];
    if (drawnFrom.some((each, i) => each !== this.#drawnFrom[i])) this.#showValue(null); // it was of other numbers
    this.#drawnFrom = drawnFrom;
    let source;
    if (rgb) {
      source = rgbCanvas(bytes(rgb), rows, cols);
      this.#valueOf = null;
    } else {
      const palette = paletteOf(table.scale.is_signed).slice();
      source = colourCells(
        bytes(table.levels).subarray(first),
        rows,
        cols,
        gaps ? palette.fill(GREY, 3 * ZERO, 3 * (ZERO + 1)) : palette,
      );
      this.#valueOf = (cell) => valueReader(table)(first + cell);
    }
    this.#shape = [rows, cols];
    Object.assign(this.#canvas, { width: cols, height: rows });
    context2d(this.#canvas).drawImage(source, 0, 0);
    this.#canvas.setAttribute("aria-label", title);
    this.element.classList.toggle("fills", fills);
    this.element.style.width = `${100 * share}%`;
    this.element.style.setProperty("--aspect", String(aspect ?? cols / rows));
  }

  /** @param {number | null} row To outline. */
  mark(row) {
    const [rows] = this.#shape;
    this.#band.hidden = row === null;
    Object.assign(this.#band.style, { top: `${(100 * (row ?? 0)) / rows}%`, height: `${100 / rows}%` });
  }
}
