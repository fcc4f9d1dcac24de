// Draws a vector, a matrix or a small image as coloured cells. Pointing at a number shows its value.
import { colourCells, MARK, paletteOf, rgbCanvas } from "../viewer/colours.js";
import { bytes, context2d, element, setText } from "../viewer/dom.js";
import { patchAt } from "../viewer/grid.js";
import { followPointer } from "../viewer/pointer.js";
import { cellText } from "./scales.js";

/** @import { Place } from "../viewer/pointer.js" */
/** @import { AttentionMatrixPart, ImagePart, NumbersPart } from "../wire.js" */

const ZERO_LEVEL = 128;
const GREY = 110;

export class Cells {
  /** @type {import("../viewer/grid.js").Grid} */
  #shape = [1, 1];
  /** @type {((cell: number) => string) | null} */
  #valueOf = null;
  /** @type {unknown[]} These identify the numbers that were last drawn. */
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

  /** @param {NumbersPart | AttentionMatrixPart | ImagePart} part @param {number} [onlyRow] */
  show(part, onlyRow) {
    const [rows, cols] = onlyRow === undefined ? part.shape : [1, part.shape[1]];
    const source =
      part.kind === "image"
        ? rgbCanvas(bytes(part.rgb), rows, cols)
        : this.#colourNumbers(part, cols * (onlyRow ?? 0), rows, cols);
    this.#shape = [rows, cols];
    Object.assign(this.#canvas, { width: cols, height: rows });
    context2d(this.#canvas).drawImage(source, 0, 0);
    this.#canvas.setAttribute("aria-label", part.title);
    this.element.classList.toggle("fills", part.kind === "numbers");
    this.element.style.width = `${part.kind === "numbers" ? 100 * part.width_share : 100}%`;
    this.element.style.setProperty("--aspect", String(part.kind === "image" ? part.aspect : cols / rows));
  }

  /**
   * Returns a canvas of the cells from `first` on, and makes the readout follow these numbers.
   * @param {NumbersPart | AttentionMatrixPart} part @param {number} first @param {number} rows @param {number} cols
   */
  #colourNumbers(part, first, rows, cols) {
    const drawnFrom = [part.kind === "numbers" ? part.values : part.levels, first];
    if (drawnFrom.some((each, i) => each !== this.#drawnFrom[i])) this.#showValue(null); // The old value is stale.
    this.#drawnFrom = drawnFrom;
    this.#valueOf = (cell) => cellText(part, first + cell);
    const palette = paletteOf(part.scale.is_signed).slice();
    if (part.kind === "numbers" && part.zero_is_grey) palette.fill(GREY, 3 * ZERO_LEVEL, 3 * (ZERO_LEVEL + 1));
    return colourCells(bytes(part.levels).subarray(first), rows, cols, palette);
  }

  /** @param {number} row */
  outlineRow(row) {
    const [rows] = this.#shape;
    this.#band.hidden = false;
    Object.assign(this.#band.style, { top: `${(100 * row) / rows}%`, height: `${100 / rows}%` });
  }
}
