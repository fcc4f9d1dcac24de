// Draws a picture with its patch grid and a map on a canvas, as large as its box allows.
import { colourCells, MARK, overlayColours, rgbCells } from "./colours.js";
import { clamp, context2d, element, setText } from "./dom.js";

/** @import { Holes } from "../wire.js" */
/** @import { Grid } from "./grid.js" */

/** @typedef {ImageBitmap | HTMLCanvasElement} Picture */
/**
 * @typedef {object} Drawing
 * @property {Picture} picture
 * @property {Grid} grid
 * @property {number} [aspect] Width over height.
 * @property {Uint8Array | null} [levels] The map. Each patch has one byte, 4 × 4 bytes in a fine map, or 3 bytes of
 *   colour.
 * @property {boolean} [isSigned] Whether the level 128 stands for zero.
 * @property {string} [look] One of the looks in looks.js.
 * @property {number} [opacity] The opacity of the look "heat".
 * @property {boolean} [hasLines]
 * @property {number | null} [outlined]
 * @property {string} [label] The text beside the patch under the pointer.
 * @property {number | null} [pointed]
 * @property {number[]} [sinks]
 * @property {Holes[]} [holes]
 * @property {number[]} [blank] The colour of a hole.
 */

/**
 * Returns a small copy of a picture, so that a dozen thumbnails need not each scale the whole picture.
 * @param {Picture} picture @param {number} aspect
 */
export function shrunk(picture, aspect) {
  const side = 128 * devicePixelRatio;
  const width = Math.ceil(side * Math.min(1, aspect));
  const height = Math.ceil(side * Math.min(1, 1 / aspect));
  return scaleOnto(element("canvas", { width, height }), picture);
}

/** @param {HTMLCanvasElement} canvas @param {Picture} picture */
function scaleOnto(canvas, picture) {
  const pen = context2d(canvas, { alpha: false });
  pen.imageSmoothingQuality = "medium";
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/**
 * Removes a canvas's colour by compositing, because Safari's canvas has no `filter`.
 * @param {HTMLCanvasElement} canvas
 */
function makeGrey(canvas) {
  const pen = context2d(canvas, { alpha: false });
  pen.globalCompositeOperation = "saturation";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.globalCompositeOperation = "source-over";
}

export class PatchCanvas {
  /** @type {Drawing | null} */
  #drawing = null;
  #scaled = element("canvas"); // It holds the picture at the size shown, so that redrawing is only a copy.
  /** @type {Picture | null} */
  #scaledFrom = null;
  #isScaledGrey = false;
  #label = element("output", { class: "readout", hidden: true });
  #room = { width: 0, height: 0 };

  /** @param {string} label */
  constructor(label) {
    this.canvas = element("canvas", { role: "img", "aria-label": label });
    this.element = element("div", { class: "canvas-box" }, this.canvas, this.#label);
    new ResizeObserver(([{ contentRect }]) => {
      this.#room = contentRect;
      if (this.#drawing) this.draw(this.#drawing);
    }).observe(this.element);
  }

  /** @param {Drawing} drawing */
  draw(drawing) {
    this.#drawing = drawing;
    if (!this.#room.width || !this.#room.height) return;
    const { picture, grid, aspect = 1, look = "heat", opacity = 0.6, outlined = null, pointed = null } = drawing;
    const levels = look === "photo" ? null : drawing.levels;
    const [rows, cols] = grid;
    const isColours = levels?.length === 3 * rows * cols;
    const isHeat = look === "heat" || isColours;
    const pen = this.#drawPicture(picture, aspect, Boolean(levels) && isHeat);
    const { width, height } = this.canvas;

    if (levels) {
      const fineness = isColours ? 1 : Math.sqrt(levels.length / (rows * cols));
      const colours = overlayColours(look, drawing.isSigned ?? false);
      pen.globalAlpha = isHeat ? opacity : 1;
      pen.imageSmoothingEnabled = fineness > 1 || width < 2 * cols; // Otherwise a thumbnail would skip patches.
      const cells = isColours
        ? rgbCells(levels, rows, cols)
        : colourCells(levels, fineness * rows, fineness * cols, colours);
      pen.drawImage(cells, 0, 0, width, height);
      pen.globalAlpha = 1;
    }
    pen.fillStyle = `rgb(${drawing.blank})`;
    for (const holes of drawing.holes ?? []) {
      for (const place of holes.places) pen.fillRect(...this.#cell(place, holes.grid));
    }
    if (drawing.hasLines) {
      pen.fillStyle = "rgba(255, 255, 255, 0.28)";
      for (let col = 1; col < cols; col++) pen.fillRect(Math.round((col * width) / cols), 0, 1, height);
      for (let row = 1; row < rows; row++) pen.fillRect(0, Math.round((row * height) / rows), width, 1);
    }
    pen.strokeStyle = MARK;
    pen.lineWidth = clamp(width / 200, 1, 3 * devicePixelRatio);
    for (const sink of drawing.sinks ?? []) {
      const [left, top, across, down] = this.#cell(sink, grid);
      pen.beginPath();
      pen.ellipse(left + across / 2, top + down / 2, across * 0.4, down * 0.4, 0, 0, 2 * Math.PI);
      pen.stroke();
    }
    if (outlined !== null) pen.strokeRect(...this.#cell(outlined, grid));
    this.#label.hidden = pointed === null || !drawing.label;
    if (pointed !== null) this.#placeLabel(drawing.label ?? "", pointed, grid);
  }

  /**
   * Places the label inside the picture, and above the patch so that a finger does not hide it.
   * @param {string} text @param {number} patch @param {Grid} grid
   */
  #placeLabel(text, patch, grid) {
    const [left, top, across, down] = this.#cell(patch, grid).map((pixels) => pixels / devicePixelRatio);
    const [width, height] = [this.canvas.width, this.canvas.height].map((pixels) => pixels / devicePixelRatio);
    const [x, isAbove] = [left + across / 2, top > 26];
    setText(this.#label, text);
    Object.assign(this.#label.style, {
      left: `${(this.#room.width - width) / 2 + x}px`,
      top: `${(this.#room.height - height) / 2 + (isAbove ? top - 4 : top + down + 4)}px`,
      translate: `${(-100 * x) / width}% ${isAbove ? "-100%" : 0}`,
    });
  }

  /**
   * Returns a patch's left, top, width and height, in whole pixels.
   * @param {number} patch @param {Grid} grid @returns {[number, number, number, number]}
   */
  #cell(patch, [rows, cols]) {
    const row = Math.floor(patch / cols);
    const col = patch % cols;
    const [left, right] = [col, col + 1].map((edge) => Math.round((edge * this.canvas.width) / cols));
    const [top, bottom] = [row, row + 1].map((edge) => Math.round((edge * this.canvas.height) / rows));
    return [left, top, right - left, bottom - top];
  }

  /** @param {Picture} picture @param {number} aspect @param {boolean} isGrey */
  #drawPicture(picture, aspect, isGrey) {
    const { canvas } = this;
    const shownWidth = Math.min(this.#room.width, this.#room.height * aspect);
    const width = Math.max(1, Math.round(shownWidth * devicePixelRatio));
    const height = Math.max(1, Math.round((shownWidth / aspect) * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) {
      for (const each of [canvas, this.#scaled]) Object.assign(each, { width, height });
      Object.assign(canvas.style, { width: `${width / devicePixelRatio}px`, height: `${height / devicePixelRatio}px` });
      this.#scaledFrom = null;
    }
    if (this.#scaledFrom !== picture || this.#isScaledGrey !== isGrey) {
      scaleOnto(this.#scaled, picture);
      if (isGrey) makeGrey(this.#scaled);
    }
    this.#isScaledGrey = isGrey;
    this.#scaledFrom = picture;
    const pen = context2d(canvas, { alpha: false });
    pen.drawImage(this.#scaled, 0, 0);
    return pen;
  }
}
