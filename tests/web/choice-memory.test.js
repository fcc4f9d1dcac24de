import assert from "node:assert/strict";
import { test } from "node:test";
import { change } from "../../vitdemo/web/scene/change.js";
import { ChoiceMemory } from "../../vitdemo/web/scene/choice-memory.js";
import { editing, UNEDITED, undoing } from "../../vitdemo/web/scene/edits.js";
import { Recovery } from "../../vitdemo/web/scene/refusal-recovery.js";
import { after, catalogue, randomScenes } from "./catalogue.js";

const NO_CLASSES = "hf-hub:owner/a,b*c@main";
const VITS = catalogue.models.filter(({ capabilities }) => capabilities.includes("attention")).map(({ name }) => name);
const edit = (edits) => (scene) => editing(scene, edits);

/** Returns the scene after these gestures, made as the store makes them. */
function from(first, gestures, memory = new ChoiceMemory()) {
  return gestures.reduce((scene, gesture) => {
    memory.note(scene, catalogue);
    return memory.change(scene, typeof gesture === "function" ? gesture(scene) : gesture, catalogue);
  }, first);
}
const remembering = (...gestures) => from(after(), gestures);

test("passing through any other models changes no scene", () => {
  for (const [number, scene] of [...randomScenes(600)].entries()) {
    if (scene.model === NO_CLASSES) continue; // it always opens on its features
    const detour = [VITS[number % VITS.length], VITS[(number * 7 + 3) % VITS.length], scene.model];
    const back = from(
      scene,
      detour.map((model) => ({ model })),
    );
    assert.deepEqual({ ...back, earlier_edits: [] }, { ...scene, earlier_edits: [] });
  }
});

test("a size and a view that were chosen outlast a model that has its own", () => {
  assert.equal(remembering({ patch_size: 32 }, { model: "hybrid" }, { model: "large" }).patch_size, 32);
  assert.equal(remembering({ model: "hybrid" }, { model: "large" }).patch_size, 16);
  assert.equal(remembering({ model: NO_CLASSES }).view.kind, "features");
  assert.equal(remembering({ model: NO_CLASSES }, { picture: "own:1" }, { model: "large" }).view.kind, "rollout");
});

test("a choice made on the way replaces the earlier one", () => {
  const kinds = [{ view: { kind: "attention" } }, { view: { kind: "features" } }];
  assert.equal(remembering({ model: NO_CLASSES }, ...kinds, { model: "small" }).view.kind, "features");
  assert.equal(
    remembering({ patch_size: 8 }, { model: "run-1" }, { patch_size: 4 }, { model: "small" }).patch_size,
    16,
  );
});

test("each grid keeps its own erasures and their Undo", () => {
  const onTwoGrids = [edit({ erased: [1] }), edit({ erased: [1, 2] }), { patch_size: 32 }, edit({ erased: [9] })];
  assert.deepEqual(remembering(...onTwoGrids).edits.erased, [9]);
  assert.deepEqual(remembering(...onTwoGrids, { patch_size: 16 }).edits.erased, [1, 2]);
  assert.deepEqual(remembering(...onTwoGrids, { patch_size: 16 }, undoing).edits.erased, [1]);
  assert.deepEqual(remembering(...onTwoGrids, { patch_size: 16 }, { patch_size: 32 }).edits.erased, [9]);
  assert.deepEqual(remembering(...onTwoGrids, { picture: "own:1" }, { patch_size: 16 }).edits, UNEDITED);
});

test("a shift can still be undone on another grid", () => {
  const shifted = [edit({ shift: [2, 0] }), edit({ erased: [1] }), { patch_size: 32 }];
  assert.deepEqual(remembering(...shifted).earlier_edits, [UNEDITED]);
});

test("a model that is refused takes no choice with it", () => {
  const memory = new ChoiceMemory();
  const recovery = new Recovery((...given) => memory.change(...given));
  const good = change(after(), { view: { kind: "class", target: 5 } }, catalogue);
  recovery.succeeded(good);
  assert.deepEqual(recovery.afterRefusal(from(good, [{ model: NO_CLASSES }], memory), "model", catalogue), good);
});
