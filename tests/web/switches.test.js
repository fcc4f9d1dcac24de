import assert from "node:assert/strict";
import { test } from "node:test";
import { fromQuery, toQuery } from "../../vitdemo/web/scene/address.js";
import { ChoiceMemory } from "../../vitdemo/web/scene/choice-memory.js";
import { editing, UNEDITED, undoing } from "../../vitdemo/web/scene/edits.js";
import { Recovery } from "../../vitdemo/web/scene/refusal-recovery.js";
import { hasSwitches, toggling } from "../../vitdemo/web/scene/switches.js";
import { after, catalogue } from "./catalogue.js";

const toggle = (name, part) => (scene) => toggling(scene, name, part);
const erase = (scene) => editing(scene, { erased: [1] });
const THREE = [toggle("heads", [10, 2]), toggle("layers", 9), toggle("neurons", [6, 19])];
const read = (text) => fromQuery(new URLSearchParams(text), catalogue);

function remembering(gestures, memory = new ChoiceMemory()) {
  return gestures.reduce((scene, gesture) => {
    memory.note(scene, catalogue);
    return memory.change(scene, typeof gesture === "function" ? gesture(scene) : gesture, catalogue);
  }, after());
}

test("a second toggle and Undo each switch a part on again", () => {
  assert.deepEqual(after(...THREE, ...THREE).edits, UNEDITED);
  assert.deepEqual(after(...THREE, undoing).edits, after(...THREE.slice(0, 2)).edits);
});

test("a link counts parts from 1, in any order", () => {
  const query = String(toQuery(after(toggle("heads", [11, 0]), toggle("heads", [1, 1]), ...THREE), catalogue));
  assert.match(decodeURIComponent(query), /heads-off=2\.2,11\.3,12\.1&layers-off=10&neurons-off=7\.20/);
  assert.deepEqual(read("heads-off=12.1,2.2,12.1").scene.edits.heads.flat(), [1, 1, 11, 0]);
});

test("a link that names a part which the model lacks says so", () => {
  for (const link of [
    "heads-off=1.4",
    "heads-off=13.1",
    "heads-off=1",
    "neurons-off=1.101",
    "model=cnn&layers-off=1",
  ]) {
    const { scene, problems } = read(link);
    assert.deepEqual([scene.edits, problems.length], [UNEDITED, 1], link);
  }
});

test("switches outlast a patch size, and end with the picture", () => {
  assert.deepEqual(remembering([...THREE, { patch_size: 32 }]), { ...after(...THREE), patch_size: 32 });
  assert.deepEqual(remembering([...THREE, { picture: "own:1" }]).edits, UNEDITED);
});

test("no switch reaches another model, even through Undo, and each model gets its own back", () => {
  for (const model of ["large", "hybrid", "run-1", "cnn"]) {
    for (const further of [[], [{ patch_size: 32 }], [{ patch_size: 8 }, { patch_size: 16 }]]) {
      const away = [erase, ...THREE, { model }, ...further];
      const { edits, earlier_edits } = remembering(away);
      assert.ok(![edits, ...earlier_edits].some(hasSwitches), model);
      const back = remembering([...away, toggle("layers", 0), { model: "small" }, { patch_size: 16 }]);
      assert.deepEqual(back.edits, after(erase, ...THREE).edits, model);
    }
  }
});

test("a refusal gives switches back only to their own model", () => {
  const memory = new ChoiceMemory();
  const recovery = new Recovery((...given) => memory.change(...given));
  const good = after(...THREE);
  recovery.succeeded(good);
  const refused = remembering([...THREE, { model: "large" }], memory);
  assert.deepEqual(recovery.afterRefusal(refused, "model", catalogue).edits, good.edits);
  const both = after(...THREE, { model: "large" }, { picture: "own:1" });
  assert.deepEqual(recovery.afterRefusal(both, "picture", catalogue).edits, UNEDITED);
});
