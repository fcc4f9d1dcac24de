// Draws the tree of figure parts that Python sends. figures/part_types.py defines the parts.
import { isolated } from "../viewer/bidi.js";
import { ClassBars } from "../viewer/class-bars.js";
import { bytes, element, setText } from "../viewer/dom.js";
import { patchAt } from "../viewer/grid.js";
import { PatchCanvas } from "../viewer/patch-canvas.js";
import { followPointer } from "../viewer/pointer.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { Cells } from "./cells.js";
import { Chart } from "./chart.js";
import { diagram } from "./diagram.js";
import { focusGestures } from "./figure-gestures.js";
import { crops, neuronButtons } from "./neuron-parts.js";
import { cellText, Legend } from "./scales.js";
import { drawPatch, Sequence } from "./sequence.js";

/** @import { Grid } from "../viewer/grid.js" */
/** @import * as Wire from "../wire.js" */

/** @typedef {Wire.GroupPart["children"][number]} FigurePart */
/** @typedef {{ patch: number, layer: number, head: number, neuron?: number }} Focus What the visitor has selected in a step. */
/** @typedef {Focus & { picture: ImageBitmap | null, grid: Grid }} FocusedPicture */

/**
 * A figure reports the visitor's gestures to these functions.
 * @typedef {object} FigureEvents
 * @property {(focus: Partial<Focus> | null) => void} [onPoint] Previews a patch or a layer, until it is called with null.
 * @property {(focus: Partial<Focus>) => void} [onKeep] Selects a patch, a layer or a neuron, after a click or a tap.
 * @property {(layer: number, neuron: number) => void} [onSwitch] Switches a neuron off, or on again.
 * @property {(step: number) => void} [onStep] Opens a step.
 */

const MANY_IN_A_ROW = 5; // A phone shows this many parts as a grid, and fewer one below another.

/** @type {FocusedPicture} A figure that shows no picture is given this. */
export const NO_FOCUS = { patch: 0, layer: 0, head: 0, picture: null, grid: [1, 1] };

/**
 * A renderer draws one kind of part. It gets new data through `show`, and the current focus through `point`.
 * @template Part
 * @typedef {{ element: HTMLElement, show: (part: Part) => void, point?: (focus: FocusedPicture) => void }} Renderer
 */

/** @param {FigureEvents} events @returns {Renderer<Wire.GroupPart>} */
function group(events) {
  const box = element("div", { class: "group" });
  /** @type {Figure[]} */
  let figures = [];
  return {
    element: box,
    show({ kind, children }) {
      box.style.flexDirection = kind;
      box.classList.toggle("many", kind === "row" && children.length >= MANY_IN_A_ROW);
      if (figures.map((figure) => figure.kind).join() !== children.map((child) => child.kind).join()) {
        figures = children.map((child) => new Figure(child.kind, events));
        box.replaceChildren(...figures.map((figure) => figure.element));
      }
      for (const [i, figure] of figures.entries()) figure.show(children[i]);
    },
    point(focus) {
      for (const figure of figures) figure.point(focus);
    },
  };
}

/** @returns {Renderer<Wire.WordsPart>} */
function words() {
  const paragraph = element("p", { class: "figure-note" });
  return { element: paragraph, show: ({ text }) => setTextWithTerms(paragraph, text) };
}

/** @returns {Renderer<Wire.ClassBarsPart>} */
function classes() {
  const box = element("div", { class: "classes" });
  const bars = new ClassBars(box);
  return { element: box, show: (part) => bars.show(part.classes) };
}

/** @returns {Renderer<Wire.TablePart>} */
function table() {
  const box = element("table");
  /** @type {[HTMLCanvasElement, number][]} */
  let thumbnails = [];
  return {
    element: element("div", { class: "table-box", tabindex: 0 }, box),
    show({ rows, marked, patches, shades }) {
      thumbnails = [];
      const lines = rows.map((texts, i) => {
        const cells = texts.map((text, j) => {
          const shade = shades?.[i][j];
          const style = shade
            ? `background: rgb(${shade > 0 ? "214 96 77" : "67 147 195"} / ${0.5 * Math.abs(shade)})`
            : null;
          const isHeading = text !== "" && (i === 0 || j === 0);
          return element(isHeading ? "th" : "td", { style }, isolated(text));
        });
        const patch = patches[i] ?? null;
        if (patch !== null) {
          const thumbnail = element("canvas", { width: 32, height: 32 });
          cells[0].prepend(thumbnail);
          thumbnails.push([thumbnail, patch]);
        }
        return element("tr", { class: i === marked ? "marked" : null }, cells);
      });
      box.replaceChildren(...lines);
    },
    point(focus) {
      for (const [thumbnail, patch] of thumbnails) drawPatch(thumbnail, focus, patch);
    },
  };
}

/** @param {FigureEvents} events @returns {Renderer<Wire.ChartPart>} */
function chart(events) {
  /** @type {Wire.ChartPart} */
  let shown;
  const drawn = new Chart(focusGestures(events, (x) => (shown.selects_layer ? { layer: Math.round(x) - 1 } : null)));
  return {
    element: drawn.element,
    show(part) {
      shown = part;
    },
    point: ({ layer }) => drawn.draw({ ...shown, cursor: shown.selects_layer ? layer + 1 : shown.cursor }),
  };
}

/** @param {FigureEvents} events @returns {Renderer<Wire.PicturePart>} */
function sequence(events) {
  const drawn = new Sequence(focusGestures(events, (patch) => ({ patch })));
  let aspect = 1;
  return {
    element: drawn.element,
    show(part) {
      aspect = part.aspect;
    },
    point: ({ picture, grid, patch }) => drawn.draw({ picture, grid, aspect, outlined: patch }),
  };
}

/** Returns the text beside the patch under the pointer. @param {Wire.HeatMapPart} map @param {number} patch */
function patchLabel(map, patch) {
  const value = cellText(map, patch);
  return map.patch_notes ? `${value}. ${map.patch_notes[patch]}` : value;
}

/**
 * Draws the picture, with or without a heat map.
 * @param {FigureEvents} events @returns {Renderer<Wire.PicturePart | Wire.HeatMapPart>}
 */
function picture({ onPoint, onKeep }) {
  /** @type {Wire.HeatMapPart | null} */
  let map = null;
  let aspect = 1;
  let focus = NO_FOCUS;
  /** @type {number | null} */
  let pointed = null;
  const canvas = new PatchCanvas("The picture and its patches");
  followPointer(canvas.canvas, {
    onPoint(place) {
      pointed = place && patchAt(place, focus.grid);
      onPoint?.(pointed === null || map?.pointing_selects === false ? null : { patch: pointed });
      draw();
    },
    onTap: (place) => onKeep?.({ patch: patchAt(place, focus.grid) }),
  });

  function draw() {
    const { picture, grid, patch } = focus;
    if (!picture) return;
    canvas.draw({
      picture,
      grid,
      aspect,
      levels: map && bytes(map.levels),
      opacity: map?.opacity,
      hasLines: !map,
      outlined: patch,
      pointed,
      label: map && pointed !== null ? patchLabel(map, pointed) : "",
    });
  }

  return {
    element: canvas.element,
    show(part) {
      map = part.kind === "heat_map" ? part : null;
      aspect = part.aspect;
    },
    point(newFocus) {
      focus = newFocus;
      draw();
    },
  };
}

/** @returns {Renderer<Wire.NumbersPart | Wire.ImagePart>} */
function cells() {
  const drawn = new Cells();
  return { element: drawn.element, show: (part) => drawn.show(part) };
}

/** @param {FigureEvents} events @returns {Renderer<Wire.AttentionMatrixPart>} */
function attentionMatrix(events) {
  /** @type {Wire.AttentionMatrixPart} */
  let shown;
  const drawn = new Cells(
    focusGestures(events, (row) => {
      const patch = row * shown.stride - shown.first_patch;
      return patch >= 0 ? { patch } : null;
    }),
  );
  return {
    element: drawn.element,
    show(part) {
      shown = part;
      drawn.show(part);
    },
    point: ({ patch }) => drawn.outlineRow(Math.floor((shown.first_patch + patch) / shown.stride)),
  };
}

/** @type {{ [Kind in FigurePart["kind"]]: (events: FigureEvents) => Renderer<FigurePart & { kind: Kind }> }} */
const RENDERERS = {
  row: group,
  column: group,
  words,
  classes,
  table,
  chart,
  sequence,
  picture,
  heat_map: picture,
  numbers: cells,
  image: cells,
  attention_matrix: attentionMatrix,
  diagram,
  neuron_buttons: neuronButtons,
  crops,
};

/** A figure shows parts of one kind, under their title and colour legend. */
export class Figure {
  #title = element("span");
  #legend = new Legend();
  #caption = element("figcaption", {}, this.#title, " ", this.#legend.element);
  #renderer;

  /** @param {FigurePart["kind"]} kind @param {FigureEvents} events */
  constructor(kind, events) {
    this.kind = kind;
    this.#renderer = /** @type {Renderer<FigurePart>} */ (RENDERERS[kind](events));
    this.element = element("figure", {}, this.#caption, this.#renderer.element);
  }

  /** @param {FigurePart} part */
  show(part) {
    setText(this.#title, part.title);
    this.#legend.show("scale" in part ? part.scale : null);
    this.#caption.hidden = !part.title;
    this.element.style.flex = part.grow ? `${part.grow} 1 0` : "none";
    this.element.classList.toggle("grows", Boolean(part.grow));
    this.#renderer.show(part);
  }

  /** @param {FocusedPicture} focus */
  point(focus) {
    this.#renderer.point?.(focus);
  }
}
