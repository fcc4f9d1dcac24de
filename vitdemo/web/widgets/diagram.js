// Draws the diagram of the whole model, from the stages that inside/overview.py builds.
import { ClassBars } from "../viewer/class-bars.js";
import { button, clamp, element, setText } from "../viewer/dom.js";
import { withTerms } from "../viewer/terms.js";
import { Cells } from "./cells.js";
import { focusGestures } from "./figure-gestures.js";
import { Legend } from "./scales.js";
import { drawPatch, Sequence } from "./sequence.js";

/** @import { AnswerStage, BlockStage, DiagramPart, StepLink, TokensStage } from "../wire.js" */
/** @import { FigureEvents, FocusedPicture, Renderer } from "./figures.js" */
/** @typedef {{ element: HTMLElement, point?: (focus: FocusedPicture) => void }} DrawnStage */

const NEIGHBOURS = [-1, 0, 1];

/** @param {FigureEvents} events @param {number} aspect @returns {DrawnStage} */
function patches(events, aspect) {
  const drawn = new Sequence(focusGestures(events, (patch) => ({ patch })));
  return {
    element: drawn.element,
    point: ({ picture, grid, patch }) => drawn.draw({ picture, grid, aspect, outlined: patch }),
  };
}

/**
 * Draws the token before the patches, and the selected patch's token between those of its neighbours.
 * The first row keeps its space even when it is empty, so that the rows line up across the stages.
 * @param {TokensStage} stage @returns {DrawnStage}
 */
function tokenStrips({ tokens, prefix_label, first_patch }) {
  function makeRow() {
    const [thumbnail, name, strip] = [element("canvas", { width: 32, height: 32 }), element("span"), new Cells()];
    return {
      thumbnail,
      name,
      strip,
      element: element("div", { class: "token" }, element("div", {}, thumbnail, name), strip.element),
    };
  }

  const [prefix, ...rows] = [null, ...NEIGHBOURS].map(makeRow);
  const legend = new Legend();
  const dots = () => element("i", { "aria-hidden": "true" }, "⋮");
  legend.show(tokens.scale);
  prefix.thumbnail.hidden = true;
  prefix.element.classList.add(prefix_label ? "added" : "absent");
  setText(prefix.name, prefix_label ?? "none");
  prefix.strip.show({ ...tokens, title: prefix_label ?? "none" }, 0);
  return {
    element: element(
      "div",
      { class: "tokens" },
      prefix.element,
      dots(),
      rows.map((row) => row.element),
      dots(),
      legend.element,
    ),
    point(focus) {
      const count = focus.grid[0] * focus.grid[1];
      for (const [place, { thumbnail, name, strip, element: box }] of rows.entries()) {
        const patch = clamp(focus.patch, 1, Math.max(1, count - 2)) + NEIGHBOURS[place];
        box.hidden = patch >= count;
        if (box.hidden) continue;
        box.classList.toggle("followed", patch === focus.patch);
        drawPatch(thumbnail, focus, patch);
        setText(name, `Patch ${patch + 1}`);
        strip.show({ ...tokens, title: `The token of patch ${patch + 1}` }, first_patch + patch);
      }
    },
  };
}

/**
 * Draws one Transformer block, with an arrow beside each branch for its residual connection.
 * @param {BlockStage} stage @param {FigureEvents} events @returns {DrawnStage}
 */
function block({ branches }, { onStep }) {
  const part = (/** @type {StepLink} */ { title, step }) => button(title, () => onStep?.(step));
  const drawn = branches.flatMap(({ parts, after }) => [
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

/** @param {AnswerStage} stage @returns {DrawnStage} */
function answer({ classes }) {
  const box = element("div", { class: "classes" });
  if (classes.length) new ClassBars(box).show(classes);
  return { element: box };
}

/** @param {DiagramPart["stages"][number]} stage @param {FigureEvents} events @param {number} aspect */
function drawStage(stage, events, aspect) {
  switch (stage.kind) {
    case "patches":
      return patches(events, aspect);
    case "tokens":
      return tokenStrips(stage);
    case "block":
      return block(stage, events);
    case "answer":
      return answer(stage);
  }
}

/** @param {FigureEvents} events @returns {Renderer<DiagramPart>} */
export function diagram(events) {
  const box = element("div", { class: "whole-model" });
  /** @type {DrawnStage[]} */
  let drawn = [];
  return {
    element: box,
    show({ stages, aspect }) {
      drawn = stages.map((stage) => drawStage(stage, events, aspect));
      const explained = new Set();
      const sections = stages.map(({ kind, step, title, note }, place) => {
        const open = () => events.onStep?.(step);
        if (kind === "tokens" || kind === "answer") drawn[place].element.onclick = open;
        const body = element("div", { class: "body" }, drawn[place].element);
        const text = element("p", {}, withTerms(note, explained));
        return element("section", { class: `of-${kind}` }, button(title, open), body, text);
      });
      box.replaceChildren(...sections);
    },
    point(focus) {
      for (const stage of drawn) stage.point?.(focus);
    },
  };
}
