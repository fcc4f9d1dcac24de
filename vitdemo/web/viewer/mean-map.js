// Draws a class's mean map over the mean of its pictures, and marks the region that stands out.
import { bitmap, bytes, element } from "./dom.js";
import { patchAt } from "./grid.js";
import { PatchCanvas } from "./patch-canvas.js";
import { followPointer } from "./pointer.js";
import { setTextWithTerms } from "./terms.js";

/** @import { EncodedMeanMap } from "../wire.js" */

export class MeanMap {
  #canvas = new PatchCanvas("The mean map of the class");
  #caption = element("p", { class: "quiet" });
  element = element("div", { class: "mean-map" }, this.#canvas.element, this.#caption);
  /** @type {{ mean: EncodedMeanMap, picture: Promise<ImageBitmap> } | null} */
  #shown = null;

  /** @param {(patch: number) => void} [onPatch] */
  constructor(onPatch) {
    if (onPatch) {
      followPointer(this.#canvas.canvas, {
        onTap: (place) => this.#shown && onPatch(patchAt(place, this.#shown.mean.grid)),
      });
    }
  }

  /** @param {EncodedMeanMap} mean @param {number[]} region */
  async show(mean, region = mean.region) {
    if (mean !== this.#shown?.mean) this.#shown = { mean, picture: bitmap(mean.picture) };
    const { grid, label, pictures } = mean;
    const says = `This map shows the evidence for “${label}”, averaged over ${pictures} of its pictures.`;
    setTextWithTerms(
      this.#caption,
      `${says} An object usually gives a broad bright area. A small bright spot may be a shortcut.`,
    );
    const picture = await this.#shown.picture;
    if (mean !== this.#shown.mean) return;
    this.#canvas.draw({
      picture,
      grid,
      aspect: grid[1] / grid[0],
      levels: bytes(mean.levels),
      opacity: 0.55,
      sinks: region,
    });
  }
}
