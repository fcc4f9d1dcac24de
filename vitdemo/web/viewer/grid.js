// Finds patches on a grid. Patches are numbered from 0, in reading order.
import { clamp } from "./dom.js";

/** @typedef {[number, number]} Grid Rows and columns. */
/** @import { Place } from "./pointer.js" */

/** @param {Place} place @param {Grid} grid */
export function patchAt([x, y], [rows, cols]) {
  return clamp(Math.floor(y * rows), 0, rows - 1) * cols + clamp(Math.floor(x * cols), 0, cols - 1);
}

/** @param {Grid} grid */
export const middlePatch = (grid) => patchAt([0.5, 0.5], grid);

/**
 * Returns every patch on a line, because a quick stroke crosses several between two pointer events.
 * @param {Place} from @param {Place} to @param {Grid} grid
 */
export function patchesBetween(from, to, grid) {
  const steps = 4 * Math.max(...grid);
  const crossed = Array.from({ length: steps + 1 }, (_, step) => {
    const share = step / steps;
    return patchAt([from[0] + share * (to[0] - from[0]), from[1] + share * (to[1] - from[1])], grid);
  });
  return [...new Set(crossed)];
}

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Returns the next patch in the direction of an arrow key, or the middle patch if there is none to start from.
 * @param {number | null} patch @param {string} key @param {Grid} grid
 */
export function neighbour(patch, key, grid) {
  if (patch === null) return middlePatch(grid);
  const [rows, cols] = grid;
  const [across, down] = ARROWS[key];
  return clamp(Math.floor(patch / cols) + down, 0, rows - 1) * cols + clamp((patch % cols) + across, 0, cols - 1);
}
