// Writes a scene as the query string of the page's address, and reads it back.
import { FROM_ONE, listOf, NUMBER, PHRASE, SETUP, SWITCH, TEXT } from "./address-formats.js";
import { change } from "./change.js";
import { EDITS } from "./edits.js";
import { firstScene, isOwn, valueAt, withValueAt } from "./scene.js";
import { showsPhrases } from "./typed-classes.js";
import { same } from "./values.js";

/** @import { Format } from "./address-formats.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {[key: string, pathInScene: string, format: Format]} Field */

/** @type {Field[]} They are read in this order, because the model sets the bounds of the fields after it. */
const FIELDS = [
  ["example", "picture", TEXT],
  ["model", "model", TEXT],
  ["patch", "patch_size", NUMBER],
  ["adapter", "adapted", SWITCH],
  ["classes", "phrases", listOf(PHRASE)],
  ["second", "second", TEXT],
  ["view", "view.kind", TEXT],
  ["class", "view.target", NUMBER],
  ["against", "view.against", NUMBER],
  ["fine", "view.fine", SWITCH],
  ["look", "view.look", TEXT],
  ["layer", "view.layer", FROM_ONE],
  ["keep", "view.patch", NUMBER],
  ["head", "view.head", FROM_ONE],
  ["fusion", "view.fusion", TEXT],
  ["discard", "view.discard", NUMBER],
  ["sinks", "view.sinks", SWITCH],
  ["opacity", "view.opacity", NUMBER],
  ["grid", "view.grid_lines", SWITCH],
  ...Object.entries(EDITS).map(
    ([name, { key, format }]) => /** @type {Field} */ ([key ?? name, `edits.${name}`, format]),
  ),
  ["beside", "compare.setups", listOf(SETUP)],
  ["compare", "compare.kind", TEXT],
  ["depth", "compare.depth", NUMBER],
  ["spot", "compare.spot", listOf(NUMBER)],
  ["step", "inside.step", NUMBER],
  ["substep", "inside.substep", FROM_ONE],
  ["aside", "inside.aside", SWITCH],
  ["step-layer", "inside.layer", FROM_ONE],
  ["step-head", "inside.head", FROM_ONE],
  ["step-patch", "inside.patch", NUMBER],
  ["step-neuron", "inside.neuron", FROM_ONE],
  ["seed", "inside.seed", NUMBER],
  ["run", "train.run", TEXT],
  ["save", "train.moment", FROM_ONE],
  ["hide", "train.hidden", listOf(TEXT)],
  ["tab", "tab", TEXT],
  ["panel", "panel", TEXT],
  ["present", "presenting", SWITCH],
];
// These keys are written even at their defaults, so that a link means the same if the host's defaults change.
const ALWAYS = ["example", "model", "patch", "view"];
const PATCH_EDITS = Object.entries(EDITS).flatMap(([name, rule]) => (rule.namesPatches ? name : []));
// These keys describe the picture, so a link leaves them out together with a visitor's own photo.
const OF_THE_PICTURE = ["example", "classes", "class", "against", "keep", "spot", "step-patch", ...PATCH_EDITS];
const GRADIOS_VIEWS = ["api", "api-recorder", "settings"]; // Gradio's own pages use the key "view" too.
export const KEYS = ["photo", ...FIELDS.map(([key]) => key)];

/**
 * Returns the query for a scene. It leaves out defaults, and also phrases that are not on the screen, because those
 * may describe an earlier, private photo.
 * @param {Scene} scene
 * @param {Catalogue} catalogue
 * @param {boolean} isPrivate Whether the query stays in this browser, and so may name the visitor's own photo.
 */
export function toQuery(scene, catalogue, isPrivate = false) {
  const usual = firstScene(catalogue);
  const hidesPicture = isOwn(scene.picture) && !isPrivate;
  const query = new URLSearchParams(hidesPicture ? { photo: "not-shared" } : {});
  for (const [key, path, format] of FIELDS) {
    const value = valueAt(scene, path);
    const isUsual = !ALWAYS.includes(key) && same(value, valueAt(usual, path));
    const isHidden =
      (hidesPicture && OF_THE_PICTURE.includes(key)) ||
      (key === "second" && !isPrivate && isOwn(value ?? "")) ||
      (key === "classes" && !showsPhrases(scene, catalogue));
    if (!isUsual && !isHidden) query.set(key, format.write(value));
  }
  return query;
}

/**
 * Returns the scene that a query describes, and a sentence for each part of the link that could not be followed.
 * @param {URLSearchParams} query @param {Catalogue} catalogue @param {boolean} isPrivate
 */
export function fromQuery(query, catalogue, isPrivate = false) {
  let scene = firstScene(catalogue);
  const problems = [];
  if (query.has("photo"))
    problems.push("This link was made with someone’s own photo. Links do not include photos, so an example is shown.");
  for (const [key, path, format] of FIELDS) {
    const text = query.get(key);
    if (text === null || (key === "view" && GRADIOS_VIEWS.includes(text))) continue;
    const next = withValue(scene, path, format, text, catalogue);
    if (next && (isPrivate || ![next.picture, next.second ?? ""].some(isOwn))) scene = next;
    else if (isPrivate)
      problems.push(`The ${key} that was shown here is no longer available, so the default is shown.`);
    else problems.push(`The link’s ${key} “${text.slice(0, 40)}” is not available here, so the default is shown.`);
  }
  return { scene, problems };
}

/**
 * Returns the scene with one field read from its text, or null if the scene cannot take that value.
 * @param {Scene} scene @param {string} path @param {Format} format @param {string} text @param {Catalogue} catalogue
 */
function withValue(scene, path, format, text, catalogue) {
  let value;
  try {
    value = format.read(text);
  } catch {
    return null; // The text has a broken percent escape.
  }
  if (value === undefined || Number.isNaN(value)) return null;
  const next = change(scene, withValueAt(path, value), catalogue);
  return same(valueAt(next, path), value) ? next : null;
}
