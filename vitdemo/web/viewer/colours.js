// Turns the bytes of a map into coloured pixels. Python makes the palettes, so that the page and the exports agree.
import { bytes, context2d, element } from "./dom.js";

export const MARK = "#22d3ee"; // Outlines have this colour, as in figures/colours.py.

/** @type {Uint8Array} Red, green and blue for each of 256 levels. */
let palette = new Uint8Array(3 * 256);
let signedPalette = palette;
/**
 * @typedef {Record<string, string[]>} Overlays For each look, a table of colours for plain maps and one for signed
 *   maps.
 */
/** @type {Record<string, Uint8Array[]>} */
let overlays = {};
const shared = document.createElement("canvas");

/** @param {Uint8Array} plain @param {Uint8Array} signed */
export function setPalettes(plain, signed) {
  palette = plain;
  signedPalette = signed;
}

/** @param {boolean} isSigned */
export const paletteOf = (isSigned) => (isSigned ? signedPalette : palette);

/** @param {Overlays} encoded */
export function setOverlays(encoded) {
  overlays = Object.fromEntries(Object.entries(encoded).map(([look, pair]) => [look, pair.map(bytes)]));
}

/**
 * Returns the colour and opacity that each level lays over the photo.
 * @param {string} look @param {boolean} isSigned
 */
export const overlayColours = (look, isSigned) => overlays[look][Number(isSigned)];

/** Returns a CSS gradient of a look's colours, for the legend. @param {string} look @param {boolean} isSigned */
export function overlayGradient(look, isSigned) {
  const stops = Array.from({ length: 16 }, (_, i) => {
    const [red, green, blue, alpha] = overlayColours(look, isSigned).subarray(4 * 17 * i);
    return `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
  });
  return `linear-gradient(to right, ${stops}), #eee`;
}

/**
 * Paints one pixel for each level, on a canvas that the next call reuses. `colours` has 3 or 4 bytes for each level.
 * @param {Uint8Array} levels @param {number} rows @param {number} cols
 */
export function colourCells(levels, rows, cols, colours = palette) {
  return paint(shared, rows, cols, colours, colours.length / 256, (cell) => levels[cell]);
}

/**
 * Paints one pixel for each three bytes, on the same shared canvas.
 * @param {Uint8Array} rgb @param {number} rows @param {number} cols
 */
export const rgbCells = (rgb, rows, cols) => paint(shared, rows, cols, rgb, 3, (cell) => cell);

/**
 * Returns a new canvas with one pixel for each three bytes.
 * @param {Uint8Array} rgb @param {number} rows @param {number} cols
 */
export function rgbCanvas(rgb, rows, cols) {
  return paint(element("canvas"), rows, cols, rgb, 3, (cell) => cell);
}

/**
 * @param {HTMLCanvasElement} canvas @param {number} rows @param {number} cols @param {Uint8Array} colours
 * @param {number} channels @param {(cell: number) => number} colourOf
 */
function paint(canvas, rows, cols, colours, channels, colourOf) {
  const image = new ImageData(cols, rows);
  for (let cell = 0; cell < rows * cols; cell++) {
    const first = channels * colourOf(cell);
    image.data[4 * cell + 3] = 255;
    for (let channel = 0; channel < channels; channel++) image.data[4 * cell + channel] = colours[first + channel];
  }
  Object.assign(canvas, { width: cols, height: rows });
  context2d(canvas, { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}
