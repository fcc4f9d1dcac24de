// What each part of the page asks the server for a scene. Nothing here sends anything.
import { isClassMap, modelOf } from "../scene/catalogue.js";
import { phrasesOf, showsPhrases } from "../scene/typed-classes.js";

/** @import { Edits } from "../scene/edits.js" */
/** @import { GridChoice, ModelSetup, Scene, View } from "../scene/scene.js" */

/** @typedef {{ scene: Scene, catalogue: import("./types.js").Catalogue }} Situation The store is one. */

/**
 * The part of a scene that a question depends on, as app/protocol/requests.py reads it.
 * @typedef {object} Details
 * @property {number} frame
 * @property {boolean} adapted
 * @property {string[]} [phrases]
 * @property {string | null} [second]
 * @property {string} [colours_before]
 * @property {Partial<View>} [view]
 * @property {Edits} [edits]
 * @property {ModelSetup} [beside]
 * @property {number} [step]
 * @property {boolean} [aside]
 * @property {number} [seed]
 * @property {ModelSetup[]} [others]
 * @property {number} [depth]
 * @property {number[] | null} [spot]
 * @property {string} [export]
 * @property {string} [search]
 * @property {boolean} [guess]
 */
/** @typedef {GridChoice & Details} Request */

/** What every question depends on. @param {Situation} situation @returns {Request} */
export function basics({ scene, catalogue }) {
  const { picture, frame, model, patch_size, adapted } = scene;
  const phrases = showsPhrases(scene, catalogue) ? phrasesOf(scene, catalogue) : undefined;
  return { picture, frame, model, patch_size, adapted, phrases };
}

/** What the map depends on. The layer, the kept patch and the look do not need the server. @param {Situation} store */
export function mapRequest(store) {
  const { scene, catalogue } = store;
  const { kind, sinks, head, fusion, discard, target, against } = scene.view;
  /** @type {Partial<View>} */
  const view = { kind, sinks };
  if (kind === "attention") view.head = head;
  if (kind === "classic") Object.assign(view, { fusion, discard });
  if (isClassMap(catalogue, kind)) Object.assign(view, { target, against });
  return { ...basics(store), edits: scene.edits, view, second: kind === "features" ? scene.second : undefined };
}

/** Attention and features cannot be fine, and a camera's frames come too quickly. @param {Situation} situation */
export const canBeFine = ({ scene }) => !["attention", "features"].includes(scene.view.kind) && !scene.live;

/** @param {Situation} store */
export const isFine = (store) => store.scene.view.fine && canBeFine(store);

/** @param {Situation} store */
export function fineRequest(store) {
  const { view } = store.scene;
  const plain = mapRequest(store);
  const patch = isClassMap(store.catalogue, view.kind) ? null : view.patch;
  return { ...plain, view: { ...plain.view, sinks: false, fine: true, patch } };
}

/** The one map that is on show, with its layer and kept patch. @param {Situation} store */
function shownMapRequest(store) {
  const { kind, layer, patch } = store.scene.view;
  const map = mapRequest(store);
  const ofLayer = isClassMap(store.catalogue, kind) ? {} : { layer, patch };
  return { ...map, view: { ...map.view, fine: isFine(store), ...ofLayer } };
}

/** @param {Situation} store */
export function deletionRequest(store) {
  const shown = shownMapRequest(store);
  return { ...shown, view: { ...shown.view, sinks: false } };
}

/** Explore's export also depends on how the map is drawn. @param {Situation} store */
export function exportRequest(store) {
  const { look, opacity, grid_lines } = store.scene.view;
  const shown = shownMapRequest(store);
  return { ...shown, view: { ...shown.view, look, opacity, grid_lines } };
}

/** Of one of Compare's set-ups. @param {Situation} store @param {number} place From 0, the scene's own. @returns {Request} */
export function columnRequest(store, place) {
  const { edits, compare } = store.scene;
  return { ...basics(store), edits, view: { kind: compare.kind }, beside: compare.setups[place - 1] };
}

/** @param {Situation} store */
export const sweepRequest = (store) => ({
  ...basics(store),
  patch_size: modelOf(store.catalogue, store.scene.model).patch_size,
});

/** What a step of Inside, or its aside, depends on. @param {Situation} situation */
export function dependenciesOf({ scene: { inside }, catalogue }) {
  const step = catalogue.steps[inside.step];
  return ((inside.aside && step.aside) || step).depends_on;
}

/** The last steps are about the whole model, and share Explore's layer. @param {Situation} store */
export function layerOfStep(store) {
  const { view, inside, model } = store.scene;
  return dependenciesOf(store).includes("depth")
    ? (view.layer ?? modelOf(store.catalogue, model).depth - 1)
    : inside.layer;
}

/** With only what the step depends on. @param {Situation} store @returns {Request} */
export function stepRequest(store) {
  const { step, aside, patch, head, seed } = store.scene.inside;
  const needs = dependenciesOf(store);
  const view = {
    patch: needs.includes("patch") ? patch : null,
    head: needs.includes("head") ? head : null,
    layer: needs.includes("layer") || needs.includes("depth") ? layerOfStep(store) : null,
  };
  return { ...basics(store), step, aside, view, seed: needs.includes("seed") ? seed : 0 };
}
