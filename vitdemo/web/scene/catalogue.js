// Looks up the models and the kinds of map that the server offers, and what each of them declares about itself.

/** @import { KindListing, ModelListing, Setup } from "../wire.js" */
/** @import { GridChoice, Scene } from "./scene.js" */

/** @typedef {Setup} Catalogue What the server offers, with this browser's finished runs among the models. */
/** @typedef {{ scene: Scene, catalogue: Catalogue }} Situation The store is one, and so is a preview of a scene. */

/** @param {Catalogue} catalogue @param {string} name */
export const findModel = (catalogue, name) => catalogue.models.find((model) => model.name === name);

/**
 * Returns the model of this name, or the default model if there is none.
 * @param {Catalogue} catalogue @param {string} name
 */
export function modelOf(catalogue, name) {
  return /** @type {ModelListing} */ (findModel(catalogue, name) ?? findModel(catalogue, catalogue.model));
}

/** Returns the models that need no download. @param {Catalogue} catalogue */
export const readyModels = (catalogue) => catalogue.models.filter(({ downloaded }) => downloaded !== false);

/** Returns whether a model has all of these capabilities. @param {ModelListing} model @param {string[]} needs */
export const can = (model, ...needs) => needs.every((need) => model.capabilities.some((each) => each === need));

/** Returns whether the outputs are quantities and not classes. @param {{ task: ModelListing["task"] }} model */
export const givesValues = ({ task }) => task === "regression";

/** Returns Inside's steps, each with the substeps and the aside that a model has. @param {ModelListing} model @param {Catalogue} catalogue */
export const stepsOf = (model, catalogue) =>
  catalogue.steps.map((step) =>
    step.details_need_classes && !can(model, "classes") ? { ...step, substeps: [], aside: null } : step,
  );

/** @param {Catalogue} catalogue @param {string} name */
export const findKind = (catalogue, name) => catalogue.kinds.find((kind) => kind.name === name);

/** Returns the declaration of the scene's kind of map. @param {Situation} situation */
export const shownKind = ({ scene, catalogue }) => /** @type {KindListing} */ (findKind(catalogue, scene.view.kind));

/**
 * Returns whether a kind of map depends on this field of the view.
 * @param {KindListing} kind @param {KindListing["options"][number]} option
 */
export const takes = (kind, option) => kind.options.includes(option);

/** @param {KindListing} kind */
export const isClassMap = (kind) => takes(kind, "target");

/**
 * Returns whether a model can give the kind of map of this name.
 * @param {ModelListing} model @param {string} name @param {Catalogue} catalogue
 */
export function canGive(model, name, catalogue) {
  const kind = findKind(catalogue, name);
  return kind !== undefined && can(model, ...kind.needs);
}

/**
 * Returns whether deletion curves can test this kind of map on a model.
 * @param {ModelListing} model @param {string} name @param {Catalogue} catalogue
 */
export const canBeTested = (model, name, catalogue) =>
  can(model, "classes") && findKind(catalogue, name)?.can_be_tested;

/** Returns the name of the kind of map that a click on a class opens. @param {Catalogue} catalogue */
export const defaultClassMap = ({ kinds }) => /** @type {KindListing} */ (kinds.find(isClassMap)).name;

/**
 * Returns the families of maps that Compare offers. Each has the name of its first kind.
 * @param {Catalogue} catalogue
 */
export const compareFamilies = ({ families }) => families.filter(({ in_compare }) => in_compare);

/**
 * Returns a key that identifies a patch grid. The grid follows from the picture and the number of patches along a side.
 * @param {GridChoice} choice @param {Catalogue} catalogue
 */
export function gridKey({ picture, model, patch_size }, catalogue) {
  const found = findModel(catalogue, model);
  const sides = found?.input_size.map((side) => Math.floor(side / patch_size));
  const ownRule = found && !can(found, "patch_size") ? model : null; // Such a model takes only some shapes.
  return JSON.stringify([picture, sides, found?.has_fixed_grid, ownRule]);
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
