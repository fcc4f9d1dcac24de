// Switches attention heads, layers and neurons off and on. These edits name parts of one model.
import { EDITS, editing, withoutSwitches } from "./edits.js";
import { inOrder, same } from "./values.js";

/** @import { Edits, Switch } from "./edits.js" */
/** @import { Changes, Scene } from "./scene.js" */

const SWITCHES = /** @type {Switch[]} */ (Object.entries(EDITS).flatMap(([name, rule]) => (rule.part ? [name] : [])));

/** Returns only the edits that switch parts off. @param {Edits} edits */
export const switchesOf = (edits) =>
  /** @type {Pick<Edits, Switch>} */ (Object.fromEntries(SWITCHES.map((name) => [name, edits[name]])));

/**
 * Lists the parts that are off, each with a label such as "head 3 of layer 11". The heads come last, because the grid
 * shows them too.
 * @param {Edits} edits
 */
export function partsOff(edits) {
  return [...SWITCHES].reverse().flatMap((name) =>
    edits[name].map((part) => {
      const place = Array.isArray(part) ? `${part[1] + 1} of layer ${part[0] + 1}` : part + 1;
      return { name, part, label: `${EDITS[name].part} ${place}` };
    }),
  );
}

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
