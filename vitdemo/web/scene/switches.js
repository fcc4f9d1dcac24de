// Switches attention heads, layers and neurons off and on. These edits name parts of one model.
import { editing, withoutSwitches } from "./edits.js";
import { inOrder, same } from "./values.js";

/** @import { Edits } from "./edits.js" */
/** @import { Changes, Scene } from "./scene.js" */

/** @typedef {"heads" | "layers" | "neurons"} Switch */

/** Returns only the edits that switch parts off. @param {Edits} edits */
export const switchesOf = ({ heads, layers, neurons }) => ({ heads, layers, neurons });

/** Returns whether any part of the model is switched off. @param {Edits} edits */
export const hasSwitches = (edits) => !same(edits, withoutSwitches(edits));

/**
 * Returns whether a part is switched off. A layer is its index, and a head or a neuron is [layer, index].
 * @template {Switch} Name @param {Edits} edits @param {Name} name @param {Edits[Name][number]} part
 */
export const isOff = (edits, name, part) => edits[name].some((each) => same(each, part));

/**
 * Returns the changes that switch a part off, or on again, as one step of Undo.
 * @template {Switch} Name @param {Scene} scene @param {Name} name @param {Edits[Name][number]} part @returns {Changes}
 */
export function toggling(scene, name, part) {
  const others = scene.edits[name].filter((each) => !same(each, part));
  return editing(scene, { [name]: isOff(scene.edits, name, part) ? others : inOrder([...others, part]) });
}
