// Defines the scene: one value that holds everything a visitor has chosen. The screen, the address, Back and Undo are
// all derived from it. A scene is never changed in place; change.js makes the next one.
import { compareFamilies, modelOf } from "./catalogue.js";
import { UNEDITED } from "./edits.js";

/** @import { View as WireView } from "../wire.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Edits } from "./edits.js" */

/**
 * Which map is shown and how it is drawn, as in Python's `View`. A class is always given by its index. A null `layer`
 * means the last one, a null `head` the mean of all heads, and a null `target` the most probable class.
 * @typedef {Required<Omit<WireView, "target" | "against">> & { target: number | null, against: number | null }} View
 */

/** @typedef {{ model: string, patch_size: number }} ModelSetup */
/** @typedef {ModelSetup & { picture: string }} GridChoice The choices that determine the patch grid. */

/**
 * A place in a talk.
 * @typedef {object} Slide
 * @property {"own" | "tour" | "lab"} talk
 * @property {number} place
 * @property {string} query The query that the talk has at this place.
 * @property {"hidden" | "shown"} [answer] Only an exercise has this. It stays open outside the presenter view.
 */

/**
 * @typedef {object} Scene
 * @property {string} tab
 * @property {string} picture The name of an example, or of one of the visitor's own pictures.
 * @property {string | null} second A second picture, for the kinds of map that take one.
 * @property {boolean} live Whether the camera keeps replacing the picture.
 * @property {number} frame How many times the camera has replaced it.
 * @property {string} model
 * @property {number} patch_size
 * @property {boolean} adapted Whether a model uses its adapter for this patch size, if it has one.
 * @property {string[] | null} phrases The classes that the visitor has typed. Null means the picture's defaults.
 * @property {View} view
 * @property {Edits} edits
 * @property {Edits[]} earlier_edits The states that Undo goes back to, oldest first.
 * @property {string | null} panel The name of the open panel.
 * @property {boolean} presenting
 * @property {Slide | null} slide The place in the talk that is being played. The address does not include it.
 * @property {{ setups: ModelSetup[], kind: string, depth: number, spot: [number, number] | null }} compare
 * @property {{ step: number, substep: number, aside: boolean, layer: number, head: number, patch: number | null,
 *   neuron: number | null, seed: number }} inside Substep 0 is the step itself. A null `neuron` is the one that ranks
 *   first on the patch.
 * @property {{ run: string | null, moment: number | null, hidden: string[] }} train Null means the newest run or save.
 */

/** @typedef {"view" | "edits" | "compare" | "inside" | "train"} Group */
/** @typedef {Partial<Omit<Scene, Group>> & { [Name in Group]?: Partial<Scene[Name]> }} Changes */

export const TABS = ["explore", "compare", "inside", "train"];
export const OWN_PICTURE = "own:"; // The name of a visitor's own picture starts with this.
export const HELD_OUT_PICTURE = `${OWN_PICTURE}held-out-`; // So does that of a picture from a run's validation set.

/** @type {Group[]} */
const GROUPS = ["view", "edits", "compare", "inside", "train"];

/** Returns the scene that the page opens on. @param {Catalogue} catalogue @returns {Scene} */
export function firstScene(catalogue) {
  const model = modelOf(catalogue, catalogue.model);
  return {
    tab: "explore",
    picture: catalogue.examples[0],
    second: null,
    live: false,
    frame: 0,
    model: catalogue.model,
    patch_size: model.patch_size,
    adapted: true,
    phrases: null,
    view: {
      kind: model.default_kind,
      layer: null,
      patch: null,
      head: null,
      fusion: "mean",
      discard: 0,
      target: null,
      against: null,
      fine: false,
      look: "heat",
      sinks: false,
      opacity: 0.6,
      grid_lines: true,
    },
    edits: UNEDITED,
    earlier_edits: [],
    panel: null,
    presenting: false,
    slide: null,
    compare: { setups: [], kind: compareFamilies(catalogue)[0].name, depth: 1, spot: null },
    inside: { step: 0, substep: 0, aside: false, layer: 0, head: 0, patch: null, neuron: null, seed: 0 },
    train: { run: null, moment: null, hidden: [] },
  };
}

/** Returns whether the visitor brought this picture. @param {string} picture */
export const isOwn = (picture) => picture.startsWith(OWN_PICTURE);

/**
 * Returns the value at a path such as "view.layer".
 * @param {Scene | Changes} scene @param {string} path @returns {any}
 */
export const valueAt = (scene, path) => path.split(".").reduce((/** @type {any} */ part, name) => part?.[name], scene);

/**
 * Returns the changes that set the value at one path.
 * @param {string} path @param {unknown} value @returns {Changes}
 */
export function withValueAt(path, value) {
  const [group, name] = path.split(".");
  return { [group]: name ? { [name]: value } : value };
}

/**
 * Applies changes without any of the rules in change.js.
 * @param {Scene} scene @param {Changes} changes @returns {Scene}
 */
export function merged(scene, changes) {
  const groups = GROUPS.map((name) => [name, changes[name] ? { ...scene[name], ...changes[name] } : scene[name]]);
  return { ...scene, ...changes, ...Object.fromEntries(groups) };
}

/** Returns the number of the step that Inside shows, such as "6", or "6.3" for a substep. @param {Scene["inside"]} inside */
export const stepNumber = ({ step, substep, aside }) => (substep && !aside ? `${step}.${substep + 1}` : String(step));
