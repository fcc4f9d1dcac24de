// Handles the phrases that a visitor types as classes for a model that reads text, such as SigLIP.
import { can, modelOf } from "./catalogue.js";
import { allSetups } from "./compare-setups.js";

/** @import { Catalogue } from "./catalogue.js" */
/** @import { Scene } from "./scene.js" */

/**
 * Returns the typed phrases, or else the defaults for the picture.
 * @param {Scene} scene @param {Catalogue} catalogue
 */
export function phrasesOf({ phrases, picture }, { example_phrases, other_phrases }) {
  return phrases ?? (Object.hasOwn(example_phrases, picture) ? example_phrases[picture] : other_phrases);
}

/** Returns whether any model on the screen takes typed classes. @param {Scene} scene @param {Catalogue} catalogue */
export function showsPhrases(scene, catalogue) {
  const setups = scene.tab === "compare" ? allSetups(scene) : [scene];
  return setups.some(({ model }) => can(modelOf(catalogue, model), "typed_classes"));
}

/** Returns the phrases without extra spaces or duplicates, as the server counts them. @param {string[]} phrases */
export function tidyPhrases(phrases) {
  const tidy = phrases.map((phrase) => phrase.trim().replace(/\s+/g, " ")).filter(Boolean);
  const keys = tidy.map((phrase) => phrase.toUpperCase().toLowerCase());
  return tidy.filter((_, place) => keys.indexOf(keys[place]) === place);
}

/**
 * Returns whether the server accepts this many phrases of this length.
 * @param {string[]} phrases @param {Catalogue} catalogue
 */
export function fitPhraseLimits(phrases, { phrase_limits: { count, letters } }) {
  return phrases.length <= count && phrases.every((phrase) => phrase.length <= letters);
}
