// Draws a training run at one of its saves: its attention, its position embeddings, its confusions and its mistakes.
import { colourCells, rgbCanvas } from "../viewer/colours.js";
import { confusionTable } from "../viewer/confusion-matrix.js";
import { bytes, context2d, element, probabilityText } from "../viewer/dom.js";
import { PatchCanvas } from "../viewer/patch-canvas.js";

/** @import { HeldOutMistake, Snapshots } from "../wire.js" */

/** Returns one of a run's held-out pictures as a PPM file, which needs no canvas. @param {Snapshots} snapshots */
export function heldOutPicture({ pictures, side }) {
  return new Blob([`P6 ${side} ${side} 255\n`, bytes(pictures[0])]);
}

export class RunPictures {
  #canvases = Array.from({ length: 4 }, (_, i) => new PatchCanvas(`Rollout on picture ${i + 1}`));
  #tiles = element("canvas", { role: "img", "aria-label": "The similarity of each position embedding to all others" });
  /** @type {unknown[]} */
  #drawnFrom = [];

  /** @param {Record<string, any>} page */
  constructor(page) {
    this.page = page;
    page.attention.append(...this.#canvases.map((canvas) => canvas.element));
    page.positions.append(this.#tiles);
  }

  /** @param {Snapshots} snapshots @param {number} moment The number of a save. */
  show(snapshots, moment) {
    if (snapshots === this.#drawnFrom[0] && moment === this.#drawnFrom[1]) return;
    this.#drawnFrom = [snapshots, moment];
    const { side, pictures, grid, attention, classes, tests } = snapshots;
    for (const [i, canvas] of this.#canvases.entries()) {
      canvas.element.hidden = i >= pictures.length;
      if (canvas.element.hidden) continue;
      canvas.draw({
        picture: rgbCanvas(bytes(pictures[i]), side, side),
        grid,
        levels: bytes(attention[moment][i]),
        opacity: 0.5,
      });
    }
    this.#drawPositions(snapshots, moment);

    const test = tests[moment - (attention.length - tests.length)];
    const notKept = () =>
      element("p", { class: "quiet" }, "The run did not save these results at this point of training.");
    this.page.confusion.replaceChildren(test ? confusionTable(test.confusion, classes) : notKept());
    this.page.mistakes.replaceChildren(...(test ? mistakeFigures(test.mistakes) : [notKept()]));
  }

  /** @param {Snapshots} snapshots @param {number} moment */
  #drawPositions({ grid: [rows, cols], anchors, positions }, moment) {
    Object.assign(this.#tiles, { width: anchors * (cols + 1) - 1, height: anchors * (rows + 1) - 1 });
    const pen = context2d(this.#tiles);
    const levels = bytes(positions[moment]);
    for (let tile = 0; tile < anchors * anchors; tile++) {
      const colours = colourCells(levels.subarray(tile * rows * cols), rows, cols);
      pen.drawImage(colours, (tile % anchors) * (cols + 1), Math.floor(tile / anchors) * (rows + 1));
    }
  }
}

/** @param {HeldOutMistake[]} mistakes */
function mistakeFigures(mistakes) {
  if (!mistakes.length) return [element("p", { class: "quiet" }, "The model got every held-out picture right.")];
  return mistakes.map(({ picture, truth, answer, probability }) =>
    element(
      "figure",
      { title: `This is “${truth}”, but the model answered “${answer}” with ${probabilityText(probability)}.` },
      element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" }),
      element("s", {}, answer),
      element("span", {}, truth),
    ),
  );
}
