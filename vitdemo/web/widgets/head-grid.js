// Draws the grid of layers by attention heads, and reports gestures on it. It has no state but the keyboard's place.
import { paletteOf } from "../viewer/colours.js";
import { button, clamp, element, press, setAttribute } from "../viewer/dom.js";
import { followPointer } from "../viewer/pointer.js";

/** @import { LayerEffects } from "../wire.js" */

/**
 * A place in the grid. A number along an edge has only a layer or only a head. The head null stands for all heads,
 * so a place that has both a layer and a null head is the layer's own switch.
 * @typedef {{ layer?: number, head?: number | null }} Spot
 */

/**
 * @typedef {object} Hooks
 * @property {(spot: Spot | null) => void} onPoint
 * @property {(spot: Spot) => void} onChoose
 * @property {(layer: number, head: number | null) => void} onSwitch
 */

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * Returns the colour of a share from -1 to 1 of the largest effect. Its square root keeps small effects visible.
 * @param {number} share
 */
export function effectColour(share) {
  const [red, green, blue] = paletteOf(true).subarray(3 * (share < 0 ? 28 : 227));
  return `rgb(${red} ${green} ${blue} / ${Math.sqrt(Math.abs(share)).toFixed(2)})`;
}

export class HeadGrid {
  element = element("div", {
    class: "head-grid",
    role: "grid",
    "aria-label": "Layers and attention heads. A pressed head or layer is switched off.",
  });
  /** @type {HTMLButtonElement[][]} The first row has the heads' numbers, and each other row is a layer. */
  #rows = [];
  /** @type {Map<unknown, Spot>} */
  #spots = new Map();
  /** @type {LayerEffects[] | null | undefined} */
  #painted;
  #hooks;
  #readout;

  /** @param {Hooks} hooks @param {string} readout The id of the element that describes the place pointed at. */
  constructor(hooks, readout) {
    this.#hooks = hooks;
    this.#readout = readout;
    /** @type {Spot | null} */
    let underFinger = null;
    followPointer(this.element, {
      onTap: () => {},
      onPoint: (place, event) => {
        const spot = (place && this.#spots.get(document.elementFromPoint(event.clientX, event.clientY))) ?? null;
        // A finger cannot stay on a head, so the head on which it is lifted is chosen.
        if (!place && underFinger) hooks.onChoose(underFinger);
        underFinger = /** @type {PointerEvent} */ (event).pointerType === "touch" ? spot : null;
        hooks.onPoint(spot);
      },
    });
    this.element.addEventListener("focusin", ({ target }) => {
      for (const each of this.#rows.flat()) setAttribute(each, "tabindex", each === target ? "0" : "-1");
      if (/** @type {Element} */ (target).matches(":focus-visible")) hooks.onPoint(this.#spots.get(target) ?? null);
    });
    this.element.addEventListener("focusout", () => this.element.matches(":hover") || hooks.onPoint(null));
    this.element.onkeydown = (event) => this.#moveFocus(event);
  }

  /**
   * @param {{ depth: number, heads: number }} model
   * @param {{ layer: number, head: number | null }} chosen
   * @param {(layer: number, head: number | null) => boolean} isOff
   * @param {LayerEffects[] | null} effects
   */
  show({ depth, heads }, chosen, isOff, effects) {
    if (this.#rows.length !== depth + 1 || this.#rows[0].length !== heads + 1) this.#build(depth, heads);
    for (const cell of this.#rows.flat()) {
      const { layer, head } = /** @type {Spot} */ (this.#spots.get(cell));
      if (layer === undefined) press(cell, head === chosen.head);
      else if (head === undefined) press(cell, layer === chosen.layer);
      else {
        press(cell, isOff(layer, head));
        cell.classList.toggle("chosen", layer === chosen.layer && head !== null && head === chosen.head);
        cell.classList.toggle("skipped", head !== null && isOff(layer, null));
      }
    }
    if (effects !== this.#painted) this.#paint(effects);
  }

  /** @param {LayerEffects[] | null} layers */
  #paint(layers) {
    this.#painted = layers;
    // A whole layer often matters far more than any head, so the heads and the layers each have their own scale.
    const sizes = (layers ?? []).map(({ effects }) => effects.map(Math.abs));
    const heads = this.#rows[0].length - 1;
    const ofHeads = Math.max(1e-12, ...sizes.flatMap((row) => row.slice(0, heads)));
    const ofLayers = Math.max(1e-12, ...sizes.flatMap((row) => row.slice(heads)));
    for (const [layer, [, ...cells]] of this.#rows.slice(1).entries()) {
      for (const [place, cell] of cells.entries()) {
        const largest = place < heads ? ofHeads : ofLayers;
        cell.style.setProperty("--effect", effectColour((layers?.[layer].effects[place] ?? 0) / largest));
        cell.classList.toggle("estimate", layers?.[layer].is_exact === false);
      }
    }
  }

  /** @param {number} depth @param {number} count */
  #build(depth, count) {
    const heads = [...Array(count).keys()];
    this.#spots.clear();
    this.#painted = undefined;
    this.#rows = [
      [
        this.#button({ head: null }, "Show all heads", "All"),
        ...heads.map((head) => this.#button({ head }, `Show head ${head + 1}`, String(head + 1))),
      ],
      ...Array.from({ length: depth }, (_, layer) => [
        this.#button({ layer }, `Show layer ${layer + 1}`, String(layer + 1)),
        ...heads.map((head) => this.#button({ layer, head }, `Layer ${layer + 1}, head ${head + 1}`)),
        this.#button({ layer, head: null }, `Skip layer ${layer + 1}`),
      ]),
    ];
    this.#rows[0][0].tabIndex = 0; // The grid is one stop for the Tab key, and the arrow keys move within it.
    const rows = this.#rows.map((row) => row.map((cell) => element("span", { role: "gridcell" }, cell)));
    rows[0].push(element("span", { role: "gridcell", class: "skip-title" }, "Skip"));
    this.element.replaceChildren(...rows.map((cells) => element("div", { role: "row" }, cells)));
    this.element.classList.toggle("dense", depth > 16 || count > 9);
  }

  /** @param {Spot} spot @param {string} name @param {string} [text] */
  #button(spot, name, text) {
    const { layer, head } = spot;
    /** @param {MouseEvent} event */
    const onClick = ({ shiftKey }) => {
      if (layer === undefined || head === undefined || shiftKey) this.#hooks.onChoose(spot);
      else this.#hooks.onSwitch(layer, head);
    };
    const attributes = { "aria-label": name, "aria-describedby": this.#readout, tabindex: -1 };
    const cell = button(text, onClick, { class: text ? "edge" : "part", ...attributes });
    this.#spots.set(cell, spot);
    return cell;
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const step = STEPS[/** @type {keyof STEPS} */ (event.key)];
    const row = this.#rows.findIndex((cells) => cells.some((cell) => cell === event.target));
    if (!step || row < 0 || event.shiftKey) return;
    event.preventDefault();
    const areLayersAcross = getComputedStyle(this.element).flexDirection === "row";
    const [layers, heads] = areLayersAcross ? [step[1], step[0]] : step;
    const column = this.#rows[row].indexOf(/** @type {HTMLButtonElement} */ (event.target));
    const next = this.#rows[clamp(row + layers, 0, this.#rows.length - 1)];
    next[clamp(column + heads, 0, next.length - 1)].focus();
  }
}
