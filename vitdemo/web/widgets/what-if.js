// Makes the What if controls, which erase, shift and shuffle patches, and turn the position embeddings off. Explore
// and Compare share one set of edits and one Undo.
import { can, haveSameGrid } from "../scene/catalogue.js";
import { editing, UNEDITED, undoing } from "../scene/edits.js";
import { same } from "../scene/values.js";
import { button, element, press } from "../viewer/dom.js";
import { patchesBetween } from "../viewer/grid.js";

/** @import { SceneRequest } from "../core/message-types.js" */
/** @import { Edits } from "../scene/edits.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { Shown } from "../viewer/viewer.js" */

/** @typedef {{ request: SceneRequest<"show">, answer: Shown } | null} OnScreen */

const ARROWS = [
  { arrow: "←", label: "Shift left", direction: [-1, 0] },
  { arrow: "→", label: "Shift right", direction: [1, 0] },
  { arrow: "↑", label: "Shift up", direction: [0, -1] },
  { arrow: "↓", label: "Shift down", direction: [0, 1] },
];

/** @param {Store} store */
export function whatIfControls(store) {
  /** @param {Partial<Edits>} edits */
  const edit = (edits) => store.go(editing(store.scene, edits));
  const distance = element(
    "select",
    { "aria-label": "Size of a shift" },
    element("option", { value: "pixels" }, "2 pixels"),
    element("option", { value: "patch" }, "a patch"),
  );

  /** @param {number[]} direction */
  function shift(direction) {
    const pixels = distance.value === "patch" ? store.scene.patch_size : 2;
    const [x, y] = store.scene.edits.shift;
    edit({ shift: [x + direction[0] * pixels, y + direction[1] * pixels] });
  }

  const arrows = ARROWS.map(({ arrow, label, direction }) =>
    button(arrow, () => shift(direction), { "aria-label": label }),
  );
  const shuffle = button("Shuffle patches", () => {
    // The seeds count up from 1, so a whole class gets the same first shuffle, and the server computes it once.
    const { edits, earlier_edits } = store.scene;
    const seed = 1 + (Math.max(0, ...earlier_edits.map((earlier) => earlier.shuffle ?? 0)) % 1e6);
    edit({ shuffle: edits.shuffle === null ? seed : null });
  });
  const positions = button("Positions off", () => edit({ positions: !store.scene.edits.positions }), {
    title: "This leaves out the position embeddings, which tell the model where each patch is.",
  });
  const undo = button("Undo", () => store.go(undoing(store.scene)));
  const reset = button("Reset", () => edit(UNEDITED));
  store.subscribe(() => {
    const { edits, earlier_edits } = store.scene;
    press(shuffle, edits.shuffle !== null);
    press(positions, !edits.positions);
    positions.disabled = !can(store.model, "tokens");
    undo.disabled = !earlier_edits.length;
    reset.disabled = same(edits, UNEDITED);
  });
  return [
    element("div", { class: "row" }, "Shift", arrows, distance),
    element("div", { class: "row" }, shuffle, positions),
    element("div", { class: "row" }, undo, reset),
  ];
}

/** Returns a sentence on what the edits show, or on what to try. @param {Store} store @param {string} editNote */
export function whatIfHint({ scene, model }, editNote) {
  const { shuffle, positions } = scene.edits;
  if (!positions && shuffle === null)
    return "The model is no longer told where each patch is. Now shuffle the patches, and watch the answer.";
  if (!positions && model.is_hybrid)
    return "Shuffling still affects a hybrid, because its CNN combines pixels from neighbouring patches.";
  if (!positions) return "Without position embeddings, a pure ViT gives the same answer for any order of the patches.";
  if (!editNote) return "Drag on the picture to erase patches.";
  return model.classes ? `${editNote} ▲ and ▼ show how the answer changed.` : editNote;
}

/**
 * Returns the result on the screen if its patches are the scene's and stand where the scene has them. Only then does a
 * gesture on it mean what the visitor thinks it means.
 * @param {Store} store @param {OnScreen} onScreen
 */
function resultInPlace({ scene, catalogue }, onScreen) {
  if (!onScreen || !haveSameGrid(onScreen.request, scene, catalogue)) return null;
  const { shift, shuffle } = onScreen.request.edits ?? UNEDITED;
  return same([shift, shuffle], [scene.edits.shift, scene.edits.shuffle]) ? onScreen.answer.maps.result : null;
}

/**
 * Returns the scene's erased patches, to draw at once while the new map is on its way.
 * @param {Store} store @param {OnScreen} onScreen
 */
export function holesNow(store, onScreen) {
  const result = resultInPlace(store, onScreen);
  if (!result) return null;
  const { order, grid } = result;
  return { grid, places: store.scene.edits.erased.map((patch) => order?.indexOf(patch) ?? patch) };
}

/** @param {Store} store @param {() => OnScreen} onScreen The result whose grid the strokes are on. */
export function eraser(store, onScreen) {
  /** @type {object | null} */
  let lastStroke = null;

  /**
   * Erases the patches at these places. Undo takes back a whole stroke.
   * @param {number[]} places @param {object} stroke
   */
  function erase(places, stroke) {
    const result = resultInPlace(store, onScreen());
    if (!result) return;
    const before = store.scene.edits.erased;
    const erased = [...new Set([...before, ...places.map((place) => result.order?.[place] ?? place)])];
    if (erased.length === before.length) return;
    const continuesStroke = stroke === lastStroke;
    lastStroke = stroke;
    store.go(editing(store.scene, { erased }, continuesStroke));
  }

  /** @type {import("../viewer/pointer.js").Gestures} */
  const gestures = {
    isDrawing: () => store.scene.panel === "what-if",
    onStroke(from, to, stroke) {
      const grid = onScreen()?.answer.maps.result.grid;
      if (grid) erase(patchesBetween(from, to, grid), stroke);
    },
  };
  return { erase, gestures };
}
