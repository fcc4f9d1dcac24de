// The whole model in one picture, from the stages that figures/diagram.py describes.
import { ClassBars } from "../viewer/class-bars.js";
import { button, clamp, element, setText } from "../viewer/dom.js";
import { Cells } from "./cells.js";
import { focusGestures } from "./figure-gestures.js";
import { Legend } from "./scales.js";
import { drawPatch, Sequence } from "./sequence.js";

/** @import { Body, Context, Description, View } from "./figures.js" */
/** @typedef {{ element: HTMLElement, point?: (view: View) => void }} Stage */

const NEIGHBOURS = [-1, 0, 1];

/** @param {Description} _ @param {Context} context @param {number} aspect @returns {Stage} */
function picture(_, context, aspect) {
  const drawn = new Sequence(focusGestures(context, (patch) => ({ patch })));
  return {
    element: drawn.element,
    point: ({ picture, grid, patch }) => drawn.draw({ picture, grid, aspect, outlined: patch }),
  };
}

/** The token in front, and the pointed patch's between its neighbours'. Rows stand level in all stages. @param {Description} stage @returns {Stage} */
function tokens({ cells, front, first_patch }) {
  function makeRow() {
    const [small, name, strip] = [element("canvas", { width: 32, height: 32 }), element("span"), new Cells()];
    return {
      small,
      name,
      strip,
      element: element("div", { class: "token" }, element("div", {}, small, name), strip.element),
    };
  }

  const [extra, ...rows] = [null, ...NEIGHBOURS].map(makeRow);
  const legend = new Legend();
  const dots = () => element("i", { "aria-hidden": "true" }, "⋮");
  legend.show(cells.scale);
  extra.small.hidden = true;
  extra.element.classList.add(front ? "added" : "absent");
  setText(extra.name, front ?? "none");
  extra.strip.show({ ...cells, title: front ?? "none" }, 0);
  return {
    element: element(
      "div",
      { class: "tokens" },
      extra.element,
      dots(),
      rows.map((row) => row.element),
      dots(),
      legend.element,
    ),
    point(view) {
      const count = view.grid[0] * view.grid[1];
      for (const [place, { small, name, strip, element: box }] of rows.entries()) {
        const patch = clamp(view.patch, 1, Math.max(1, count - 2)) + NEIGHBOURS[place];
        box.hidden = patch >= count;
        if (box.hidden) continue;
        box.classList.toggle("followed", patch === view.patch);
        drawPatch(small, view, patch);
        setText(name, `Patch ${patch + 1}`);
        strip.show({ ...cells, title: `The token of patch ${patch + 1}` }, first_patch + patch);
      }
    },
  };
}

/** Each branch has its residual arrow beside it. @param {Description} stage @param {Context} context @returns {Stage} */
function block({ branches }, { onStep }) {
  const part = (/** @type {Description} */ { title, step }) => button(title, () => onStep?.(step));
  const drawn = branches.flatMap((/** @type {Description} */ { parts, after }) => [
    element(
      "div",
      { class: "branch" },
      element("span", { class: "skip" }, "residual"),
      parts.map(part),
      button("+", () => onStep?.(7), { class: "plus", "aria-label": "The residual connection" }),
    ),
    ...after.map(part),
  ]);
  return { element: element("div", { class: "layer-box" }, drawn) };
}

/** @param {Description} stage @returns {Stage} */
function answer({ classes }) {
  const box = element("div", { class: "classes" });
  if (classes.length) new ClassBars(box).show(classes);
  return { element: box };
}

/** @type {Record<string, (stage: Description, context: Context, aspect: number) => Stage>} */
const STAGES = { picture, tokens, block, answer };

/** @param {Context} context @returns {Body} */
export function diagram(context) {
  const box = element("div", { class: "whole-model" });
  /** @type {Stage[]} */
  let drawn = [];
  return {
    element: box,
    show(/** @type {{ stages: Description[], aspect: number }} */ { stages, aspect }) {
      drawn = stages.map((stage) => STAGES[stage.kind](stage, context, aspect));
      const sections = stages.map(({ kind, step, title, note }, place) => {
        const open = () => context.onStep?.(step);
        if (kind === "tokens" || kind === "answer") drawn[place].element.onclick = open;
        const body = element("div", { class: "body" }, drawn[place].element);
        return element("section", { class: `of-${kind}` }, button(title, open), body, element("p", {}, note));
      });
      box.replaceChildren(...sections);
    },
    point(view) {
      for (const stage of drawn) stage.point?.(view);
    },
  };
}
