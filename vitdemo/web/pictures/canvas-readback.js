// Tests whether the page can read pixels back from a canvas. A browser that guards against fingerprinting may return
// noise or a blank instead.
import { context2d, element } from "../viewer/dom.js";

const COLOUR = [200, 120, 40, 255];
const SIDE = 8; // pixels
const TOLERANCE = 4; // Milder protections change only the lowest bits, which does no harm.

/**
 * Returns whether a canvas gives back what was drawn on it. The visitor may allow that at any time, so the result is
 * not cached.
 */
export function canReadCanvas() {
  const pen = context2d(element("canvas", { width: SIDE, height: SIDE }), { willReadFrequently: true });
  pen.fillStyle = `rgb(${COLOUR.slice(0, 3)})`;
  pen.fillRect(0, 0, SIDE, SIDE);
  const { data } = pen.getImageData(0, 0, SIDE, SIDE);
  return data.every((level, place) => Math.abs(level - COLOUR[place % 4]) <= TOLERANCE);
}
