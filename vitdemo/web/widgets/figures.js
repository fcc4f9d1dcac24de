// Draws the figures that figures/parts.py describes.
import { ClassBars } from "../viewer/class-bars.js";
import { bytes, element, setText } from "../viewer/dom.js";
import { patchAt } from "../viewer/grid.js";
import { PatchCanvas } from "../viewer/patch-canvas.js";
import { followPointer } from "../viewer/pointer.js";
import { Cells } from "./cells.js";
import { Chart } from "./chart.js";
import { diagram } from "./diagram.js";
import { focusGestures } from "./figure-gestures.js";
import { Legend, valueReader } from "./scales.js";
import { drawPatch, Sequence } from "./sequence.js";

/** @typedef {any} Description A figure's kind and data, from Python. */
/** @typedef {{ patch: number, layer: number, head: number }} Focus */
/** @typedef {Focus & { picture: ImageBitmap | null, grid: import("../viewer/grid.js").Grid }} View */

/**
 * How a figure reports gestures.
 * @typedef {object} Context
 * @property {(focus: Partial<Focus> | null) => void} [onPoint] Shows a patch or a layer until it is called with null.
 * @property {(focus: Partial<Focus>) => void} [onKeep] A click or a tap keeps it.
 * @property {(step: number) => void} [onStep]
 */

/** @type {View} For a figure that has no picture. */
export const NO_FOCUS = { patch: 0, layer: 0, head: 0, picture: null, grid: [1, 1] };

/**
 * One kind of figure. It takes new data in `show`, and follows the focus in `point`.
 * @typedef {{ element: HTMLElement, show: (description: Description) => void, point?: (view: View) => void }} Body
 */

/** @param {Context} context @returns {Body} */
function group(context) {
  const box = element("div", { class: "group" });
  /** @type {Figure[]} */
  let figures = [];
  return {
    element: box,
    show(/** @type {{ kind: string, children: Description[] }} */ { kind, children }) {
      box.style.flexDirection = kind;
      if (figures.map((figure) => figure.kind).join() !== children.map((child) => child.kind).join()) {
        figures = children.map((child) => new Figure(child.kind, context));
        box.replaceChildren(...figures.map((figure) => figure.element));
      }
      for (const [i, figure] of figures.entries()) figure.show(children[i]);
    },
    point(view) {
      for (const figure of figures) figure.point(view);
    },
  };
}

/** @returns {Body} */
function words() {
  const paragraph = element("p", { class: "quiet" });
  return { element: paragraph, show: ({ text }) => setText(paragraph, text) };
}

/** @returns {Body} */
function classes() {
  const box = element("div", { class: "classes" });
  const bars = new ClassBars(box);
  return { element: box, show: (description) => bars.show(description.classes) };
}

/** The first row and the first column are headings. A row may have a patch, and a cell a tint. @returns {Body} */
function table() {
  const box = element("table");
  /** @type {[HTMLCanvasElement, number][]} */
  let thumbnails = [];
  return {
    element: element("div", { class: "table-box", tabindex: 0 }, box),
    show(
      /** @type {{ rows: unknown[][], marked: number | null, patches: (number | null)[], shades?: number[][] }} */ shown,
    ) {
      thumbnails = [];
      const lines = shown.rows.map((texts, i) => {
        const cells = texts.map((text, j) => {
          const shade = shown.shades?.[i][j];
          const style = shade
            ? `background: rgb(${shade > 0 ? "214 96 77" : "67 147 195"} / ${0.5 * Math.abs(shade)})`
            : null;
          return element(text !== "" && !(i && j) ? "th" : "td", { style }, String(text));
        });
        const patch = shown.patches[i] ?? null;
        if (patch !== null) {
          const small = element("canvas", { width: 32, height: 32 });
          cells[0].prepend(small);
          thumbnails.push([small, patch]);
        }
        return element("tr", { class: i === shown.marked ? "marked" : null }, cells);
      });
      box.replaceChildren(...lines);
    },
    point(view) {
      for (const [small, patch] of thumbnails) drawPatch(small, view, patch);
    },
  };
}

/** With `layers`, its x axis is the layer, which can be pointed at and kept. @param {Context} context @returns {Body} */
function chart(context) {
  /** @type {Description} */
  let plot;
  const drawn = new Chart(focusGestures(context, (x) => (plot.layers ? { layer: Math.round(x) - 1 } : null)));
  return {
    element: drawn.element,
    show(description) {
      plot = description;
    },
    point: ({ layer }) => drawn.draw({ ...plot, cursor: plot.layers ? layer + 1 : plot.cursor }),
  };
}

/** @param {Context} context @returns {Body} */
function sequence(context) {
  const drawn = new Sequence(focusGestures(context, (patch) => ({ patch })));
  let aspect = 1;
  return {
    element: drawn.element,
    show(description) {
      aspect = description.aspect;
    },
    point: ({ picture, grid, patch }) => drawn.draw({ picture, grid, aspect, outlined: patch }),
  };
}

/** The picture, perhaps under a map. Pointing shows a patch and gives its value. @param {Context} context @returns {Body} */
function picture({ onPoint, onKeep }) {
  /** @type {Description} */
  let shown;
  /** @type {View} */
  let view = NO_FOCUS;
  /** @type {number | null} */
  let pointed = null;
  const canvas = new PatchCanvas("The picture and its patches");
  followPointer(canvas.canvas, {
    onPoint(place) {
      pointed = place && patchAt(place, view.grid);
      onPoint?.(pointed === null || shown.reads_only ? null : { patch: pointed });
      draw();
    },
    onTap: (place) => onKeep?.({ patch: patchAt(place, view.grid) }),
  });

  function draw() {
    const { picture, grid, patch } = view;
    if (!picture) return;
    const value = pointed !== null && shown.scale ? valueReader(shown)(pointed) : "";
    const label = pointed !== null && shown.patch_answers ? `${value}. ${shown.patch_answers[pointed]}` : value;
    const levels = shown.scale ? bytes(shown.levels) : null;
    canvas.draw({
      picture,
      grid,
      aspect: shown.aspect,
      levels,
      opacity: shown.opacity ?? 0.75,
      hasLines: !levels,
      outlined: patch,
      pointed,
      label,
    });
  }

  return {
    element: canvas.element,
    show(description) {
      shown = description;
    },
    point(fresh) {
      view = fresh;
      draw();
    },
  };
}

/** Its rows from `first_patch` on are the patches, of which it may have only one in every `stride`. @param {Context} context @returns {Body} */
function cells(context) {
  /** @type {Description} */
  let shown;
  const drawn = new Cells(
    focusGestures(context, (row) => {
      const patch = row * shown.stride - shown.first_patch;
      return shown.stride && patch >= 0 ? { patch } : null;
    }),
  );
  return {
    element: drawn.element,
    show(description) {
      shown = description;
      drawn.show(shown);
    },
    point: ({ patch }) => drawn.mark(shown.stride ? Math.floor((shown.first_patch + patch) / shown.stride) : null),
  };
}

/** @type {Record<string, (context: Context) => Body>} */
const KINDS = { row: group, column: group, words, classes, table, chart, sequence, picture, cells, diagram };

export class Figure {
  #title = element("span");
  #legend = new Legend();
  #caption = element("figcaption", {}, this.#title, " ", this.#legend.element);
  #body;

  /** @param {string} kind @param {Context} context */
  constructor(kind, context) {
    this.kind = kind;
    this.#body = KINDS[kind](context);
    this.element = element("figure", {}, this.#caption, this.#body.element);
  }

  /** @param {Description} description */
  show(description) {
    setText(this.#title, description.title ?? "");
    this.#legend.show(description.scale);
    this.#caption.hidden = !description.title;
    this.element.style.flex = description.grow ? `${description.grow} 1 0` : "none";
    this.element.classList.toggle("grows", Boolean(description.grow));
    this.#body.show(description);
  }

  /** @param {View} view */
  point(view) {
    this.#body.point?.(view);
  }
}
