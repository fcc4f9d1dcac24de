// Derives from a scene the request that each part of the page needs. Nothing here sends anything.
import { modelOf, shownKind, takes } from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { switchesOf } from "../scene/switches.js";
import { phrasesOf, showsPhrases } from "../scene/typed-classes.js";

/** @import { Situation } from "../scene/catalogue.js" */
/** @import { View } from "../scene/scene.js" */
/** @import { SceneRequest } from "./message-types.js" */

/** The options of a kind of map that the page applies by itself, to maps that it already has or fetches separately. */
const APPLIED_ON_THE_PAGE = ["layer", "patch", "fine"];

/**
 * Returns the fields that every question about the picture has.
 * @param {Situation} situation @returns {SceneRequest<"sweep">}
 */
export function basics({ scene, catalogue }) {
  const { picture, frame, model, patch_size, adapted } = scene;
  const phrases = showsPhrases(scene, catalogue) ? phrasesOf(scene, catalogue) : undefined;
  return { picture, frame, model, patch_size, adapted, phrases };
}

/**
 * Returns the request for Explore's maps, with only the options that their kind takes.
 * @param {Situation} store @returns {SceneRequest<"show">}
 */
export function mapRequest(store) {
  const { view, edits, second } = store.scene;
  const kind = shownKind(store);
  const options = kind.options.filter((option) => !APPLIED_ON_THE_PAGE.includes(option));
  /** @type {Partial<View>} */
  const asked = { kind: kind.name, sinks: view.sinks, ...pick(view, options) };
  return { ...basics(store), edits, view: asked, second: kind.takes_second_picture ? second : undefined };
}

/** Returns whether a fine map is on offer. A camera's frames come too quickly for one. @param {Situation} store */
export const canBeFine = (store) => takes(shownKind(store), "fine") && !store.scene.live;

/** @param {Situation} store */
export const isFine = (store) => store.scene.view.fine && canBeFine(store);

/** @param {Situation} store @returns {SceneRequest<"sharpen">} */
export function fineRequest(store) {
  const plain = mapRequest(store);
  const patch = takes(shownKind(store), "patch") ? store.scene.view.patch : null;
  return { ...plain, view: { ...plain.view, sinks: false, fine: true, patch } };
}

/**
 * Returns the request for the one map on the screen, with its layer and its kept patch.
 * @param {Situation} store @returns {SceneRequest<"show">}
 */
function shownMapRequest(store) {
  const map = mapRequest(store);
  return { ...map, view: { ...map.view, ...pick(store.scene.view, shownKind(store).options), fine: isFine(store) } };
}

/** @param {Situation} store @returns {SceneRequest<"deletion">} */
export function deletionRequest(store) {
  const shown = shownMapRequest(store);
  return { ...shown, view: { ...shown.view, sinks: false } };
}

/** Returns the fields of a request that decide its forward pass. @param {SceneRequest<"search">} request */
export function passOf({ picture, frame, model, patch_size, adapted, phrases, edits }) {
  return { picture, frame, model, patch_size, adapted, phrases, edits };
}

/** @param {Situation} store @returns {SceneRequest<"head_effects">} */
export const effectsRequest = (store) => ({
  ...basics(store),
  edits: store.scene.edits,
  target: store.scene.view.target,
});

/**
 * Returns the request for the kept patch's map in every head, or null if no patch is kept.
 * @param {Situation} store @returns {SceneRequest<"maps_of_heads"> | null}
 */
export function headMapsRequest(store) {
  const { kind, patch } = store.scene.view;
  return patch === null ? null : { ...mapRequest(store), view: { kind, patch } };
}

/**
 * Returns the request for Explore's export, which also depends on how the map is drawn.
 * @param {Situation} store @returns {SceneRequest<"export">}
 */
export function exportRequest(store) {
  const { look, opacity, grid_lines } = store.scene.view;
  const shown = shownMapRequest(store);
  return { ...shown, view: { ...shown.view, look, opacity, grid_lines } };
}

/**
 * Returns the request for a column of Compare. Column 0 is the scene's own.
 * @param {Situation} store @param {number} place @returns {SceneRequest<"column">}
 */
export function columnRequest(store, place) {
  const { edits, compare } = store.scene;
  return { ...basics(store), edits, view: { kind: compare.kind }, beside: compare.setups[place - 1] };
}

/** @param {Situation} store @returns {SceneRequest<"export_columns">} */
export function columnsExportRequest(store) {
  const { kind, setups: others, depth, spot } = store.scene.compare;
  const { look, opacity, grid_lines } = store.scene.view;
  return { ...columnRequest(store, 0), view: { kind, look, opacity, grid_lines }, others, depth, spot };
}

/**
 * The search does not follow the camera's frames.
 * @param {Situation} store @param {string} search @returns {SceneRequest<"search">}
 */
export const searchRequest = (store, search) => ({ ...basics(store), frame: 0, edits: store.scene.edits, search });

/** @param {Situation} store @returns {SceneRequest<"sweep">} */
export const sweepRequest = (store) => ({
  ...basics(store),
  patch_size: modelOf(store.catalogue, store.scene.model).patch_size,
  edits: { ...UNEDITED, ...switchesOf(store.scene.edits) },
});

/** Returns these fields of a view. @param {View} view @param {(keyof View)[]} fields @returns {Partial<View>} */
const pick = (view, fields) => Object.fromEntries(fields.map((field) => [field, view[field]]));

/** Returns the choices that the current step of Inside, or its substep or aside, depends on. @param {Situation} situation */
export function dependenciesOf({ scene: { inside }, catalogue }) {
  const step = catalogue.steps[inside.step];
  return ((inside.aside && step.aside) || step.substeps[inside.substep - 1] || step).depends_on;
}

/**
 * Returns the step's layer. The last steps are about the whole model, and share Explore's layer.
 * @param {Situation} store
 */
export function layerOfStep(store) {
  const { view, inside, model } = store.scene;
  return dependenciesOf(store).includes("depth")
    ? (view.layer ?? modelOf(store.catalogue, model).depth - 1)
    : inside.layer;
}

/**
 * Returns the request for a step, with only the choices that it depends on.
 * @param {Situation} store @returns {SceneRequest<"inside">}
 */
export function stepRequest(store) {
  const { step, substep, aside, patch, head, neuron, seed } = store.scene.inside;
  const needs = dependenciesOf(store);
  /** @type {Partial<View>} */
  const view = {
    patch: needs.includes("patch") ? patch : null,
    head: needs.includes("head") ? head : null,
    layer: needs.includes("layer") || needs.includes("depth") ? layerOfStep(store) : null,
  };
  return {
    ...basics(store),
    edits: switchesOf(store.scene.edits), // Inside follows the picture as it is, without the edits of What if.
    step,
    substep,
    aside,
    view,
    neuron: needs.includes("neuron") ? neuron : null,
    seed: needs.includes("seed") ? seed : 0,
  };
}
