// Chooses the set-ups that the Compare tab shows side by side. A set-up is a model with a patch size.
import { can, findModel, modelOf, readyModels } from "./catalogue.js";
import { same } from "./values.js";

/** @import { ModelListing } from "../wire.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { ModelSetup, Scene } from "./scene.js" */

export const MOST_SETUPS = 3; // This does not count the scene's own set-up.

/** Returns whether a model is not a plain ViT, and so a baseline for one. @param {ModelListing} model */
const isBaseline = (model) => !can(model, "attention");

/** Returns all of Compare's set-ups, with the scene's own first. @param {Scene} scene @returns {ModelSetup[]} */
export const allSetups = ({ model, patch_size, compare }) => [{ model, patch_size }, ...compare.setups];

/**
 * Returns a set-up that is not shown yet and needs no download.
 * @param {ModelSetup[]} shown The scene's own set-up comes first.
 * @param {Catalogue} catalogue
 */
export function suggestSetup(shown, catalogue) {
  const { model } = shown[0];
  const sizes = [...modelOf(catalogue, model).patch_sizes].sort((a, b) => Math.abs(a - 32) - Math.abs(b - 32));
  const otherSizes = sizes.map((size) => ({ model, patch_size: size }));
  const ready = readyModels(catalogue);
  const isOfAnotherSort = (/** @type {ModelListing} */ each) =>
    isBaseline(each) !== isBaseline(modelOf(catalogue, model));
  const hasAnotherSort = shown.some((setup) => isOfAnotherSort(modelOf(catalogue, setup.model)));
  const ofAnotherSort = hasAnotherSort ? [] : ready.filter(isOfAnotherSort);
  const otherModels = [...ofAnotherSort, ...ready].map(({ name, patch_size }) => ({ model: name, patch_size }));
  const supervised = can(modelOf(catalogue, model), "classes")
    ? []
    : otherModels.filter((idea) => idea.model === catalogue.model);
  const ideas = [...supervised, otherSizes[0], ...otherModels, ...otherSizes];
  return ideas.find((idea) => !shown.some((setup) => same(setup, idea))) ?? ideas[0];
}

/**
 * Returns the added set-ups that are on offer. If Compare is open and has none, this suggests one, or two if a
 * baseline is downloaded.
 * @param {Scene} scene @param {Catalogue} catalogue
 */
export function offeredSetups(scene, catalogue) {
  const isOnOffer = (/** @type {ModelSetup} */ setup) =>
    findModel(catalogue, setup.model)?.patch_sizes.includes(setup.patch_size);
  const setups = scene.compare.setups.filter(isOnOffer).slice(0, MOST_SETUPS);
  if (scene.tab === "compare" && !setups.length) {
    const [own] = allSetups(scene);
    setups.push(suggestSetup([own], catalogue));
    const second = suggestSetup([own, ...setups], catalogue);
    const isNew = ![own, ...setups].some((setup) => same(setup, second));
    if (isNew && readyModels(catalogue).some(isBaseline)) setups.push(second);
  }
  return setups;
}
