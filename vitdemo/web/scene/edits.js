// Declares the edits that a visitor can make to the picture or to the forward pass, and implements Undo.
import { FROM_ONE, IN_LAYER, listOf, NUMBER, SWITCH, setOf } from "./address-formats.js";
import { can } from "./catalogue.js";
import { asIndex, inOrder, same } from "./values.js";

/** @import { Edits as WireEdits, ModelListing } from "../wire.js" */
/** @import { Format } from "./address-formats.js" */
/** @import { Changes, Scene } from "./scene.js" */

/** @typedef {Required<WireEdits>} Edits */
/** @typedef {"heads" | "layers" | "neurons"} Switch The name of an edit that lists parts of a model. */

/**
 * @template Value
 * @typedef {object} EditRule
 * @property {Value} unedited The value that leaves everything as it is.
 * @property {Format} format How the value is written in the address.
 * @property {string} [key] Its key in the address, if that is not the edit's name.
 * @property {(value: Value, model: ModelListing) => Value} bounded Returns the part of the value that this model can
 *   take.
 * @property {boolean} [namesPatches] Whether it holds patch indices, which mean nothing on another grid or picture.
 * @property {string} [part] Only a switch has this: the word for one of its parts, such as "head". Those parts mean
 *   nothing in another model.
 */

/**
 * An entry here gives an edit its place in the scene, the address, Undo, Reset, talks and requests.
 * @type {{ [Name in keyof Edits]: EditRule<Edits[Name]> }}
 */
export const EDITS = {
  shift: {
    unedited: [0, 0],
    format: listOf(NUMBER),
    bounded: (shift) => (shift.length === 2 && shift.every(isShift) ? shift : [0, 0]),
  },
  erased: {
    unedited: [],
    format: listOf(NUMBER),
    bounded: (patches) => patches.filter((patch) => asIndex(patch) !== null),
    namesPatches: true,
  },
  shuffle: { unedited: null, format: NUMBER, bounded: (seed) => asIndex(seed) },
  positions: { unedited: true, format: SWITCH, bounded: (areOn, model) => Boolean(areOn) || !can(model, "tokens") },
  heads: switchRule("head", "heads-off", IN_LAYER, (head, model) => isInLayer(head, model, model.heads)),
  layers: switchRule("layer", "layers-off", FROM_ONE, (layer, model) => asIndex(layer, model.depth) !== null),
  neurons: switchRule("neuron", "neurons-off", IN_LAYER, (neuron, model) => isInLayer(neuron, model, model.neurons)),
};

const MOST_UNDOS = 100;

export const UNEDITED = mapEdits((rule) => rule.unedited);

/** @param {Edits} edits @param {ModelListing} model */
export const boundedEdits = (edits, model) => mapEdits((rule, name) => rule.bounded(edits[name], model));

/** Returns the edits that still apply on another grid. @param {Edits} edits */
export const withoutPatchEdits = (edits) => mapEdits((rule, name) => (rule.namesPatches ? rule.unedited : edits[name]));

/** Returns the edits that still apply to another model. @param {Edits} edits */
export const withoutSwitches = (edits) => mapEdits((rule, name) => (rule.part ? rule.unedited : edits[name]));

/**
 * Returns the Undo list without the steps that would change nothing.
 * @param {Edits[]} steps @param {Edits} edits The edits that follow the last step.
 */
export const withoutRepeats = (steps, edits) => steps.filter((step, place) => !same(step, steps[place + 1] ?? edits));

/**
 * Returns the changes that make an edit and let Undo take it back. All edits of one drag are undone together.
 * @param {Scene} scene @param {Partial<Edits>} edits @param {boolean} continuesStroke @returns {Changes}
 */
export function editing(scene, edits, continuesStroke = false) {
  if (continuesStroke || same({ ...scene.edits, ...edits }, scene.edits)) return { edits };
  return { edits, earlier_edits: [...scene.earlier_edits, scene.edits].slice(-MOST_UNDOS) };
}

/** Returns the changes that take back the last edit. @param {Scene} scene @returns {Changes} */
export function undoing({ edits, earlier_edits }) {
  return { edits: earlier_edits.at(-1) ?? edits, earlier_edits: earlier_edits.slice(0, -1) };
}

/** Builds a value for every edit. @param {(rule: EditRule<any>, name: keyof Edits) => unknown} valueFor */
function mapEdits(valueFor) {
  const names = /** @type {(keyof Edits)[]} */ (Object.keys(EDITS));
  return /** @type {Edits} */ (Object.fromEntries(names.map((name) => [name, valueFor(EDITS[name], name)])));
}

/**
 * Returns the rule for a list of parts that are switched off. Only a plain ViT has such parts.
 * @template {number | number[]} Part
 * @param {string} noun @param {string} key @param {Format} format
 * @param {(part: Part, model: ModelListing) => boolean} exists
 * @returns {EditRule<Part[]>}
 */
function switchRule(noun, key, format, exists) {
  return {
    unedited: [],
    key,
    format: setOf(format),
    bounded: (parts, model) => (can(model, "switches") ? inOrder(parts.filter((part) => exists(part, model))) : []),
    part: noun,
  };
}

/** @param {number[]} pair @param {ModelListing} model @param {number} count How many such parts a layer has. */
function isInLayer(pair, model, count) {
  return pair.length === 2 && asIndex(pair[0], model.depth) !== null && asIndex(pair[1], count) !== null;
}

/** @param {number} pixels */
function isShift(pixels) {
  return Number.isInteger(pixels) && Math.abs(pixels) <= 1e6;
}
