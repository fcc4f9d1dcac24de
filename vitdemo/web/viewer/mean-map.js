// Draws a class's mean map over the mean of its pictures, and marks the region that stands out.
import { bitmap, bytes, element } from "./dom.js";
import { PatchCanvas } from "./patch-canvas.js";
import { withTerms } from "./terms.js";

/** @param {import("../wire.js").ReportedMeanMap} mean */
export function meanMap({ label, grid, levels, picture, pictures, region, verdict }) {
  const canvas = new PatchCanvas("The mean map of the class");
  const drawing = { grid, aspect: grid[1] / grid[0], levels: bytes(levels), opacity: 0.55, sinks: region };
  bitmap(picture).then((decoded) => canvas.draw({ picture: decoded, ...drawing }));
  const caption =
    `This map shows the evidence for “${label}”, averaged over ${pictures} of its pictures. ` +
    "A small bright spot may be a mark in a fixed place. A cue that moves, or a colour cast, does not show here.";
  return element(
    "div",
    { class: "mean-map" },
    canvas.element,
    element("p", { class: "quiet" }, withTerms(caption)),
    element("p", { class: "verdict" }, verdict),
  );
}
