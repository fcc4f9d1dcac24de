// Plots a regressor's predicted values against the true ones, with a dot for each picture.
import { element, svg } from "./dom.js";

/** @import { ValuePlot } from "../wire.js" */

const [WIDTH, HEIGHT, TOP, RIGHT, BOTTOM] = [340, 170, 6, 326, 140]; // These are in the drawing's own units.
const LETTER_WIDTH = 6;

/**
 * @param {ValuePlot} plot
 * @param {(id: number) => void} onDot It gets the id of the picture whose dot was clicked.
 */
export function valuePlot({ label, low, high, marks, dots }, onDot) {
  const left = 22 + LETTER_WIDTH * Math.max(...marks.map(([, text]) => text.length));
  const share = (/** @type {number} */ value) => (value - low) / (high - low);
  const x = (/** @type {number} */ value) => left + share(value) * (RIGHT - left);
  const y = (/** @type {number} */ value) => BOTTOM - share(value) * (BOTTOM - TOP);
  const drawing = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": `The predicted “${label}” of each picture against its true value`,
  });
  for (const [mark, text] of marks) {
    drawing.append(
      svg("line", { x1: left, x2: RIGHT, y1: y(mark), y2: y(mark) }),
      svg("line", { x1: x(mark), x2: x(mark), y1: TOP, y2: BOTTOM }),
      svg("text", { x: left - 4, y: y(mark) + 4, "text-anchor": "end" }, text),
      svg("text", { x: x(mark), y: BOTTOM + 13, "text-anchor": "middle" }, text),
    );
  }
  drawing.append(
    svg("line", { class: "exact", x1: left, y1: BOTTOM, x2: RIGHT, y2: TOP }),
    svg("text", { x: (left + RIGHT) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, `true ${label}`),
    svg("text", { transform: `translate(10 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" }, "predicted"),
  );
  // The worst pictures come first, so they are drawn last, on top of the others.
  for (const [id, truth, answer] of [...dots].reverse()) {
    const dot = svg("circle", { cx: x(truth), cy: y(answer), r: 3, "data-id": id });
    dot.addEventListener("click", () => onDot(id));
    drawing.append(dot);
  }
  return element("div", { class: "value-plot" }, drawing);
}
