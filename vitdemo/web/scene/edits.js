// Declares the edits that a visitor can make to the picture or to the forward pass, and implements Undo.
import { listOf, NUMBER, SWITCH } from "./address-formats.js";
import { can } from "./catalogue.js";
import { asIndex, same } from "./values.js";

/** @import { Edits as WireEdits, ModelListing } from "../wire.js" */
/** @import { Format } from "./address-formats.js" */
/** @import { Changes, Scene } from "./scene.js" */

/** @typedef {Required<WireEdits>} Edits */

/**
 * @template Value
 * @typedef {object} EditRule
 * @property {Value} unedited The value that leaves everything as it is.
 * @property {Format} format How the value is written in the address, where its key is the edit's name.
 * @property {(value: Value, model: ModelListing) => Value} bounded Returns the part of the value that this model can
 *   take.
 * @property {boolean} [namesPatches] Whether it holds patch indices, which mean nothing on another grid or picture.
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
};

const MOST_UNDOS = 100;

export const UNEDITED = mapEdits((rule) => rule.unedited);

/** @param {Edits} edits @param {ModelListing} model */
export const boundedEdits = (edits, model) => mapEdits((rule, name) => rule.bounded(edits[name], model));

/** Returns the edits that still apply on another grid. @param {Edits} edits */
export const withoutPatchEdits = (edits) => mapEdits((rule, name) => (rule.namesPatches ? rule.unedited : edits[name]));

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

/** @param {number} pixels */
function isShift(pixels) {
  return Number.isInteger(pixels) && Math.abs(pixels) <= 1e6;
}
