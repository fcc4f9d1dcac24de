import assert from "node:assert/strict";
import { test } from "node:test";
import { isFine, mapRequest } from "../../vitdemo/web/core/requests.js";
import { modelOf } from "../../vitdemo/web/scene/catalogue.js";
import { change } from "../../vitdemo/web/scene/change.js";
import { editing, UNEDITED, undoing } from "../../vitdemo/web/scene/edits.js";
import { Recovery } from "../../vitdemo/web/scene/refusal-recovery.js";
import { stepNumber } from "../../vitdemo/web/scene/scene.js";
import { phrasesOf } from "../../vitdemo/web/scene/typed-classes.js";
import { after, catalogue, randomScenes } from "./catalogue.js";

const erase =
  (...erased) =>
  (scene) =>
    editing(scene, { erased, shift: [2, 0] });
const BUSY = [{ patch_size: 32, view: { kind: "class", target: 5, patch: 7, layer: 3 } }, erase(1, 2)];

test("choosing what is chosen already changes nothing", () => {
  assert.deepEqual(after(...BUSY, { picture: "parrot" }, { model: "small" }, { patch_size: 32 }), after(...BUSY));
});

test("a model with the same grid and classes keeps everything", () => {
  assert.deepEqual(after(...BUSY, { model: "hybrid" }), { ...after(...BUSY), model: "hybrid" });
});

test("another grid lets go of patches, and keeps the shift, the class and the layer", () => {
  const { view, edits, earlier_edits } = after(...BUSY, { patch_size: 16 });
  assert.deepEqual([view.patch, edits.erased, earlier_edits], [null, [], []]);
  assert.deepEqual([edits.shift, view.target, view.layer], [[2, 0], 5, 3]);
});

test("another picture lets go of the edits and the class", () => {
  const { view, edits } = after(...BUSY, { picture: "own:1" });
  assert.deepEqual([view.patch, view.target, edits, view.kind], [null, null, UNEDITED, "class"]);
});

test("a size goes along to another model only if the visitor chose it", () => {
  assert.equal(after({ model: "hybrid" }).patch_size, 32);
  assert.equal(after({ patch_size: 8 }, { model: "hybrid" }).patch_size, 8);
  assert.equal(after({ patch_size: 8 }, { model: "run-1" }).patch_size, 4);
});

test("a stroke is one step to undo", () => {
  const stroke = [erase(1), erase(1, 2), (scene) => editing(scene, { erased: [1, 2, 3] }, true)];
  assert.deepEqual(after(...stroke, undoing).edits.erased, [1]);
  assert.deepEqual(after(...stroke, undoing, undoing, undoing).edits, UNEDITED);
});

test("every scene is one that its model can show", () => {
  for (const scene of randomScenes(3000)) {
    const { heads, depth, patch_sizes, capabilities, ...model } = modelOf(catalogue, scene.model);
    const classes = capabilities.includes("typed_classes") ? phrasesOf(scene, catalogue).length : model.classes;
    const { view, inside, compare } = scene;
    assert.ok(patch_sizes.includes(scene.patch_size));
    assert.ok(Math.max(view.layer, inside.layer) < (depth || 1) && Math.max(view.head, inside.head) < (heads || 1));
    assert.ok(view.target === null || view.target < classes);
    assert.ok(
      classes || !(["class", "chefer"].includes(view.kind) || compare.kind === "class" || scene.panel === "test"),
    );
    assert.deepEqual(change(scene, {}, catalogue), scene);
  }
});

test("a refused model goes back, and a picture chosen meanwhile stays", () => {
  const recovery = new Recovery();
  recovery.succeeded(after({ model: "hybrid" }));
  const scene = recovery.afterRefusal(after({ model: "large" }, { picture: "own:1" }), "model", catalogue);
  assert.deepEqual([scene.model, scene.patch_size, scene.picture], ["hybrid", 32, "own:1"]);
});

test("a refused picture gives back the last one, with its edits", () => {
  const recovery = new Recovery();
  recovery.succeeded(after(...BUSY));
  assert.deepEqual(recovery.afterRefusal(after(...BUSY, { picture: "own:1" }), "picture", catalogue), after(...BUSY));
});

test("if every model is refused, the search ends, and starts no download", () => {
  const recovery = new Recovery();
  let scene = after();
  const tried = Array.from({ length: 6 }, () => {
    scene = recovery.afterRefusal(scene, "model", catalogue);
    return scene.model;
  });
  assert.deepEqual(tried, ["hybrid", "hf-hub:owner/a,b*c@main", "run-1", "reader", "cnn", "cnn"]);
});

test("a new kind of map is offered and asked for by its declaration alone", () => {
  const norms = { name: "norms", family: "norms", needs: ["tokens", "classes"], options: ["layer", "head"] };
  const extended = { ...catalogue, kinds: [...catalogue.kinds, norms] };
  const scene = change(after(), { view: { kind: "norms", head: 1, target: 5, fine: true }, panel: "test" }, extended);
  assert.deepEqual(mapRequest({ scene, catalogue: extended }).view, { kind: "norms", sinks: false, head: 1 });
  assert.deepEqual([scene.panel, isFine({ scene, catalogue: extended })], [null, false]);
  const withoutClasses = { model: "hf-hub:owner/a,b*c@main", view: { kind: "norms" } };
  assert.equal(change(scene, withoutClasses, extended).view.kind, "features");
});

test("a substep has its own number in the names of exports and scenes", () => {
  const screens = [{ substep: 0 }, { substep: 2 }, { substep: 2, aside: true }];
  const numbers = screens.map((screen) => stepNumber({ step: 6, ...screen }));
  assert.deepEqual(numbers, ["6", "6.3", "6"]);
});
