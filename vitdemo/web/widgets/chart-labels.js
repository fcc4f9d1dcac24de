// Places a chart's labels so that they do not cover each other.
import { clamp } from "../viewer/dom.js";

export const LETTER_WIDTH = 6.5; // A digit on an axis is this many pixels wide.
export const LABEL_GAP = 8; // pixels
const LINE_HEIGHT = 14; // pixels

/**
 * Returns where to write each label of the x axis. Two that would touch move apart, and one that has no room is null.
 * @param {number[]} centres @param {string[]} labels
 */
export function spreadLabels(centres, labels) {
  const halves = labels.map((label) => (label.length * LETTER_WIDTH + LABEL_GAP) / 2);
  /** @type {(number | null)[]} */
  const places = [];
  let free = Number.NEGATIVE_INFINITY; // No label has taken this pixel or any after it.
  for (const [i, centre] of centres.entries()) {
    const overlap = i + 1 < centres.length ? centre + halves[i] + halves[i + 1] - centres[i + 1] : 0;
    const place = Math.max(free + halves[i], centre - clamp(overlap / 2, 0, LETTER_WIDTH));
    const hasRoom = place - centre <= LETTER_WIDTH;
    places.push(hasRoom ? place : null);
    if (hasRoom) free = place + halves[i];
  }
  return places;
}

/**
 * Returns where to write the names of points. Each goes below its point, and below any higher name that is in its way.
 * @param {{ name: string, x: number, y: number }[]} points @param {number} right The plot ends at this pixel.
 */
export function placeNames(points, right) {
  /** @type {{ name: string, x: number, y: number, anchor: string, start: number, end: number }[]} */
  const placed = [];
  for (const point of [...points].sort((a, b) => a.y - b.y)) {
    const [x, width] = [point.x + 5, point.name.length * LETTER_WIDTH];
    const anchor = point.x > right - 40 ? "end" : "start";
    const [start, end] = anchor === "end" ? [x - width, x] : [x, x + width];
    const above = placed.filter((other) => other.start < end && start < other.end);
    const y = Math.max(point.y, ...above.map((other) => other.y)) + LINE_HEIGHT;
    placed.push({ name: point.name, x, y, anchor, start, end });
  }
  return placed;
}
