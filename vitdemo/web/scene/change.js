// Makes the next scene from the current one and a visitor's changes. It touches neither the page nor the server.
import { withinBounds } from "./bounds.js";
import { can, findModel, haveSameClasses, haveSameGrid, modelOf } from "./catalogue.js";
import { UNEDITED, withoutPatchEdits, withoutRepeats, withoutSwitches } from "./edits.js";
import { isOwn, merged } from "./scene.js";
import { phrasesOf } from "./typed-classes.js";
import { asIndex } from "./values.js";

/** @import { ModelListing } from "../wire.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Changes, Scene } from "./scene.js" */

const NO_CLASSES = { target: null, against: null };

/**
 * Returns the next scene. Choices that belonged to the previous picture, grid or model are dropped, and the rest stay.
 * @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue @returns {Scene}
 */
export function change(scene, changes, catalogue) {
  const wanted = merged(scene, changes);
  const model = modelOf(catalogue, wanted.model);
  const picture = isOwn(wanted.picture) || catalogue.examples.includes(wanted.picture) ? wanted.picture : scene.picture;
  const choice = { picture, model: model.name, patch_size: patchSizeFor(model, scene, changes, catalogue) };

  let kept = scene;
  if (picture !== scene.picture) {
    kept = merged(kept, { live: false, frame: 0, edits: UNEDITED, view: NO_CLASSES, compare: { spot: null } });
  }
  if (!haveSameGrid(scene, choice, catalogue)) kept = withoutPatches(kept);
  if (model.name !== scene.model) kept = forAnotherModel(kept);
  if (!haveSameClasses(scene.model, model.name, catalogue)) kept = merged(kept, { view: NO_CLASSES });
  // The first kind of map suits most models. A model that is best seen in another kind always opens on that.
  const kind = model.default_kind;
  if (model.name !== scene.model && kind !== catalogue.kinds[0].name) kept = merged(kept, { view: { kind } });
  if (can(model, "typed_classes") && changes.phrases !== undefined)
    kept = withSamePhrasesChosen(kept, wanted, catalogue);
  if (wanted.inside.step !== scene.inside.step) kept = merged(kept, { inside: { substep: 0, aside: false } });
  // A neuron was chosen from the list of one patch and layer. It stays for another picture, to see where it fires there.
  const isOtherPatch = changes.inside?.patch !== undefined && wanted.inside.patch !== scene.inside.patch;
  if (isOtherPatch || wanted.inside.layer !== scene.inside.layer) kept = merged(kept, { inside: { neuron: null } });
  if (wanted.tab !== scene.tab) kept = merged(kept, { panel: null });
  const next = withinBounds(merged(merged(kept, changes), choice), catalogue);
  // A live answer may take its colours from the frame before. The photo counts as a new frame, so it is asked afresh.
  const tookPhoto = scene.live && !next.live && picture === scene.picture;
  return tookPhoto ? { ...next, frame: next.frame + 1 } : next;
}

/** Returns the scene without any choice that names a patch. @param {Scene} scene */
export function withoutPatches(scene) {
  const edits = withoutPatchEdits(scene.edits);
  return merged(scene, { view: { patch: null }, inside: { patch: null }, edits, earlier_edits: [] });
}

/**
 * Returns the scene without a chosen neuron, and without any switched-off part in its edits or in its Undo list.
 * @param {Scene} scene
 */
export function forAnotherModel(scene) {
  const edits = withoutSwitches(scene.edits);
  const earlier_edits = withoutRepeats(scene.earlier_edits.map(withoutSwitches), edits);
  return merged(scene, { edits, earlier_edits, inside: { neuron: null } });
}

/**
 * Keeps the same phrases chosen when their list changes. A chosen class is an index into that list.
 * @param {Scene} scene @param {Scene} next @param {Catalogue} catalogue
 */
function withSamePhrasesChosen(scene, next, catalogue) {
  const [before, after] = [scene, next].map((each) => phrasesOf(each, catalogue));
  const moved = (/** @type {number | null} */ place) => (place === null ? null : asIndex(after.indexOf(before[place])));
  return merged(scene, { view: { target: moved(scene.view.target), against: moved(scene.view.against) } });
}

/**
 * Returns the next patch size. A size that the visitor chose carries over to another model, but a default does not.
 * @param {ModelListing} model @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue
 */
function patchSizeFor(model, scene, changes, catalogue) {
  const old = findModel(catalogue, scene.model);
  const wasChosen = old && scene.patch_size !== old.patch_size;
  const size = changes.patch_size ?? (wasChosen ? scene.patch_size : model.patch_size);
  return model.patch_sizes.includes(size) ? size : model.patch_size;
}
