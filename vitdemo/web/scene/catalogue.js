// Looks up the models and the kinds of map that the server offers, and what each of them declares about itself.

/** @import { Catalogue, Model } from "../core/types.js" */
/** @import { GridChoice } from "./scene.js" */

/** @param {Catalogue} catalogue @param {string} name */
export const findModel = (catalogue, name) => catalogue.models.find((model) => model.name === name);

/** Returns the model of this name, or the default model if there is none. @param {Catalogue} catalogue @param {string} name */
export function modelOf(catalogue, name) {
  return /** @type {Model} */ (findModel(catalogue, name) ?? findModel(catalogue, catalogue.model));
}

/** @param {Model} model */
export const hasClasses = ({ classes, reads_text }) => classes > 0 || reads_text;

/** @param {Model} model */
export const usualKind = (model) => (hasClasses(model) ? "rollout" : "features");

/** @param {Catalogue} catalogue @param {string} kind */
export const familyOf = (catalogue, kind) => catalogue.kinds.find(({ name }) => name === kind)?.family;

/** @param {Catalogue} catalogue @param {string} kind */
export const isClassMap = (catalogue, kind) => familyOf(catalogue, kind) === "class";

/** Returns the models that need no download. @param {Catalogue} catalogue */
export const readyModels = (catalogue) => catalogue.models.filter(({ downloaded }) => downloaded !== false);

/** @param {Catalogue} catalogue */
export const readyViTs = (catalogue) => readyModels(catalogue).filter(({ is_vit }) => is_vit);

/**
 * Returns a key that identifies a patch grid. The grid follows from the picture and the number of patches along a side.
 * @param {GridChoice} choice @param {Catalogue} catalogue
 */
export function gridKey({ picture, model, patch_size }, catalogue) {
  const found = findModel(catalogue, model);
  const sides = found?.input_size.map((side) => Math.floor(side / patch_size));
  return JSON.stringify([picture, sides, found?.has_fixed_grid]);
}

/**
 * Returns whether a patch index means the same patch under both choices.
 * @param {GridChoice} a @param {GridChoice} b @param {Catalogue} catalogue
 */
export function haveSameGrid(a, b, catalogue) {
  return Boolean(findModel(catalogue, a.model)) && gridKey(a, catalogue) === gridKey(b, catalogue);
}

/**
 * Returns whether a class index means the same class in both models.
 * @param {string} a @param {string} b @param {Catalogue} catalogue
 */
export function haveSameClasses(a, b, catalogue) {
  return findModel(catalogue, a)?.class_set === findModel(catalogue, b)?.class_set;
}
