// Animates the picture coming apart into a sequence of patches, which wraps like lines of text.
import { MARK } from "../viewer/colours.js";
import { clamp, context2d, element } from "../viewer/dom.js";
import { followPointer } from "../viewer/pointer.js";

/** @typedef {[left: number, top: number, width: number, height: number]} Box */
/** @typedef {{ picture: ImageBitmap | null, grid: number[], aspect: number, outlined: number }} Drawing */

// Up to this position of the slider, gaps open between the patches. After it, they move away in reading order.
const PARTING = 0.3;
// The pointer hits a patch within this many patch widths of its centre, which covers the gap between two lines.
const REACH = 1.25;

/**
 * Fills a small canvas with one patch of a picture.
 * @param {HTMLCanvasElement} canvas @param {{ picture: ImageBitmap | null, grid: number[] }} view @param {number} patch
 */
export function drawPatch(canvas, { picture, grid: [rows, cols] }, patch) {
  if (!picture) return;
  const [across, down] = [picture.width / cols, picture.height / rows];
  const [left, top] = [(patch % cols) * across, Math.floor(patch / cols) * down];
  context2d(canvas).drawImage(picture, left, top, across, down, 0, 0, canvas.width, canvas.height);
}

export class Sequence {
  /** @type {Drawing | null} */
  #drawing = null;
  /** @type {Box[]} */
  #boxes = [];
  #canvas = element("canvas", { role: "img", "aria-label": "The picture’s patches, moving into a sequence" });
  #slider = element("input", { type: "range", min: 0, max: 1, step: 0.01, value: 0.25 });
  #box = element("div", { class: "canvas-box" }, this.#canvas);
  element = element("div", { class: "sequence" }, this.#box, element("label", {}, "Picture", this.#slider, "Sequence"));

  /** @param {import("./figure-gestures.js").NumberGestures} gestures They report a patch. */
  constructor({ onPoint, onTap }) {
    this.#slider.oninput = () => this.draw(this.#drawing);
    new ResizeObserver(() => this.draw(this.#drawing)).observe(this.#box);
    followPointer(this.#canvas, {
      onPoint: (place) => onPoint?.(place && this.#patchAt(place)),
      onTap: (place) => {
        const patch = this.#patchAt(place);
        if (patch !== null) onTap?.(patch);
      },
    });
  }

  /** Returns the nearest patch, also in the gaps between patches, or null outside them all. @param {number[]} place */
  #patchAt([across, down]) {
    const [x, y] = [across * this.#box.clientWidth, down * this.#box.clientHeight];
    const distances = this.#boxes.map(([left, top, width, height]) =>
      Math.max(Math.abs((x - left) / width - 0.5), Math.abs((y - top) / height - 0.5)),
    );
    const least = Math.min(...distances);
    return least <= REACH ? distances.indexOf(least) : null;
  }

  /** @param {Drawing | null} drawing */
  draw(drawing) {
    this.#drawing = drawing;
    const { clientWidth: width, clientHeight: height } = this.#box;
    if (!drawing?.picture || !width || !height) return;
    const { picture, grid, outlined } = drawing;
    const [rows, cols] = grid;
    this.#boxes = layOut(drawing, width, height, Number(this.#slider.value));

    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = context2d(this.#canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    const across = picture.width / cols;
    const down = picture.height / rows;
    for (const [patch, box] of this.#boxes.entries()) {
      context.drawImage(picture, (patch % cols) * across, Math.floor(patch / cols) * down, across, down, ...box);
    }
    Object.assign(context, { strokeStyle: MARK, lineWidth: 2 });
    context.strokeRect(...this.#boxes[outlined]);
  }
}

/**
 * Returns the box of each patch. At `time` 0 the boxes form the picture, and at 1 they form the sequence.
 * @param {Drawing} drawing @param {number} width @param {number} height @param {number} time
 */
function layOut({ grid: [rows, cols], aspect }, width, height, time) {
  const count = rows * cols;
  const pictureWidth = Math.min(width, height * aspect);
  const pictureHeight = pictureWidth / aspect;
  const across = pictureWidth / cols;
  const down = pictureHeight / rows;
  const gap = 0.22 * Math.min(1, time / PARTING);

  const perLine = Math.ceil(Math.sqrt((count * 2 * width) / height));
  const pitch = width / perLine;
  const lineHeight = height / Math.ceil(count / perLine);
  const side = 0.9 * Math.min(pitch, lineHeight);

  return Array.from({ length: count }, (_, patch) => {
    const left = (width - pictureWidth) / 2 + ((patch % cols) + gap / 2) * across;
    const top = (height - pictureHeight) / 2 + (Math.floor(patch / cols) + gap / 2) * down;
    const inPicture = [left, top, across * (1 - gap), down * (1 - gap)];
    const inLine = [(patch % perLine) * pitch, (Math.floor(patch / perLine) + 0.5) * lineHeight - side / 2, side, side];
    const moved = clamp((1.5 * (time - PARTING)) / (1 - PARTING) - (0.5 * patch) / count, 0, 1);
    return /** @type {Box} */ (inPicture.map((start, i) => start + moved * (inLine[i] - start)));
  });
}
