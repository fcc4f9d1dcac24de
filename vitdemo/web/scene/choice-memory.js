// Remembers the choices that a model or a grid could not show, and brings each one back when the visitor returns to
// a model or a grid that can.
import { can, findModel, gridKey, modelOf } from "./catalogue.js";
import { change, forAnotherModel } from "./change.js";
import { editing, withoutPatchEdits, withoutRepeats } from "./edits.js";
import { merged, valueAt, withValueAt } from "./scene.js";
import { switchesOf } from "./switches.js";

/** @import { Catalogue } from "./catalogue.js" */
/** @import { Edits } from "./edits.js" */
/** @import { Changes, Scene } from "./scene.js" */

/** The choices that another model may overrule, as paths in a scene. The patch size has a rule of its own. */
const OVERRULED_BY_A_MODEL = [
  "view.kind",
  "view.layer",
  "view.head",
  "compare.kind",
  "inside.layer",
  "inside.head",
  "panel",
];

export class ChoiceMemory {
  /**
   * What the visitor chose, and what is shown in its place.
   * @type {Map<string, { chosen: unknown, shown: unknown }>}
   */
  #overruled = new Map();
  /** @type {Map<string, Scene>} The latest scene on each grid of the present picture. */
  #byGrid = new Map();
  /** @type {Map<string, Scene>} The latest scene with each set of classes, on the present picture. */
  #byClasses = new Map();
  /** @type {Map<string, Scene>} The latest scene with each model, on the present picture. */
  #byModel = new Map();
  #picture = "";

  /** Call this with every scene that is shown. @param {Scene} scene @param {Catalogue} catalogue */
  note(scene, catalogue) {
    if (scene.picture !== this.#picture) {
      this.#picture = scene.picture;
      for (const scenes of [this.#byGrid, this.#byClasses, this.#byModel]) scenes.clear();
    }
    this.#byModel.set(scene.model, scene);
    this.#byGrid.set(gridKey(scene, catalogue), scene);
    this.#byClasses.set(classesKey(scene, catalogue), scene);
  }

  /**
   * Returns the scene that these changes lead to. It remembers nothing, so it is safe for clicks that may never happen.
   * @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue
   */
  preview(scene, changes, catalogue) {
    const isAnotherModel = (changes.model ?? scene.model) !== scene.model;
    const chosen = isAnotherModel ? this.#asChosen(scene) : scene;
    const patch_size = isAnotherModel ? this.#chosenSize(scene, catalogue) : undefined;
    let next = change(chosen, patch_size ? { patch_size, ...changes } : changes, catalogue);
    if (next.picture !== scene.picture) return next;
    if (gridKey(next, catalogue) !== gridKey(scene, catalogue)) {
      /** @param {Scene} other */
      const fitted = (other) => (other.model === next.model ? other : forAnotherModel(other));
      const onGrid = this.#byGrid.get(gridKey(next, catalogue));
      next = change(next, patchesOn(onGrid && fitted(onGrid), fitted(scene)), catalogue);
    }
    const withModel = isAnotherModel && this.#byModel.get(next.model);
    if (withModel) next = change(next, editing(next, switchesOf(withModel.edits)), catalogue);
    if (withModel && withModel.inside.layer === next.inside.layer)
      next = change(next, { inside: { neuron: withModel.inside.neuron } }, catalogue);
    const earlier = isAnotherModel && this.#byClasses.get(classesKey(next, catalogue));
    if (!earlier) return next;
    return change(next, { view: { target: earlier.view.target, against: earlier.view.against } }, catalogue);
  }

  /**
   * Returns the same scene as `preview`, and remembers the choices that it overrules.
   * @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue
   */
  change(scene, changes, catalogue) {
    const next = this.preview(scene, changes, catalogue);
    if (next.model !== scene.model) {
      const chosen = this.#asChosen(scene);
      const patchSize = this.#chosenSize(scene, catalogue);
      this.#overruled = new Map(
        OVERRULED_BY_A_MODEL.map((path) => [path, { chosen: valueAt(chosen, path), shown: valueAt(next, path) }]),
      );
      if (patchSize) this.#overruled.set("patch_size", { chosen: patchSize, shown: next.patch_size });
    }
    for (const path of this.#overruled.keys()) {
      if (valueAt(changes, path) !== undefined) this.#overruled.delete(path); // The visitor has chosen again.
    }
    return next;
  }

  /**
   * Returns the visitor's overruled choice at a path, unless Back or a talk has replaced the value since.
   * @param {Scene} scene @param {string} path
   */
  #choice(scene, path) {
    const entry = this.#overruled.get(path);
    return entry && entry.shown === valueAt(scene, path) ? entry.chosen : undefined;
  }

  /** Returns the scene with the visitor's choices in place of the values that overruled them. @param {Scene} scene */
  #asChosen(scene) {
    return OVERRULED_BY_A_MODEL.reduce((result, path) => {
      const choice = this.#choice(scene, path);
      return choice === undefined ? result : merged(result, withValueAt(path, choice));
    }, scene);
  }

  /**
   * Returns the patch size that the visitor chose, or undefined if they kept the model's default.
   * @param {Scene} scene @param {Catalogue} catalogue
   */
  #chosenSize(scene, catalogue) {
    const choice = /** @type {number | undefined} */ (this.#choice(scene, "patch_size"));
    return choice ?? (scene.patch_size === modelOf(catalogue, scene.model).patch_size ? undefined : scene.patch_size);
  }
}

/**
 * Returns a key for a scene's set of classes. Under the same key, an index means the same class.
 * @param {Scene} scene @param {Catalogue} catalogue
 */
function classesKey({ model, phrases }, catalogue) {
  const found = findModel(catalogue, model);
  return JSON.stringify([found?.class_set, found?.classes, found && can(found, "typed_classes") && phrases]);
}

/**
 * Returns the kept patches, the erased patches and the Undo list for a grid that the visitor moves to.
 * @param {Scene | undefined} earlier The latest scene on that grid, if there was one.
 * @param {Scene} left The scene on the grid that the visitor is leaving.
 * @returns {Changes}
 */
function patchesOn(earlier, left) {
  const edits = { ...left.edits, erased: earlier?.edits.erased ?? [] };
  const hasErasures = earlier && [earlier.edits, ...earlier.earlier_edits].some(({ erased }) => erased.length);
  /** @type {Edits[]} The other edits fit every grid, so they can still be undone on a new one. */
  const steps = hasErasures ? [...earlier.earlier_edits, earlier.edits] : left.earlier_edits.map(withoutPatchEdits);
  return {
    edits,
    earlier_edits: withoutRepeats(steps, edits),
    view: { patch: earlier?.view.patch ?? null },
    inside: { patch: earlier?.inside.patch ?? null, neuron: left.inside.neuron },
  };
}
