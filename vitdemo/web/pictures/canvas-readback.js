// To protect against fingerprinting, a browser may return noise or a blank when a page reads a canvas back.
import { context2d, element } from "../viewer/dom.js";

const COLOUR = [200, 120, 40, 255];
const SIDE = 8; // pixels
const TOLERANCE = 4; // levels. Milder protections change only the lowest bits, which does no harm.

/** Returns whether a canvas gives back what was drawn on it. The visitor may allow that at any time, so it asks afresh. */
export function canReadCanvas() {
  const pen = context2d(element("canvas", { width: SIDE, height: SIDE }), { willReadFrequently: true });
  pen.fillStyle = `rgb(${COLOUR.slice(0, 3)})`;
  pen.fillRect(0, 0, SIDE, SIDE);
  const { data } = pen.getImageData(0, 0, SIDE, SIDE);
  return data.every((level, place) => Math.abs(level - COLOUR[place % 4]) <= TOLERANCE);
}
