import assert from "node:assert/strict";
import { test } from "node:test";
import { fromQuery, KEYS, toQuery } from "../../vitdemo/web/scene/address.js";
import { showsPhrases } from "../../vitdemo/web/scene/typed-classes.js";
import { after, catalogue, randomScenes } from "./catalogue.js";

const read = (text, isPrivate) => fromQuery(new URLSearchParams(String(text)), catalogue, isPrivate);

test("every scene comes back from its address", () => {
  for (const scene of randomScenes(1500)) {
    assert.deepEqual(read(toQuery(scene, catalogue, true), true), {
      scene: { ...scene, earlier_edits: [], phrases: showsPhrases(scene, catalogue) ? scene.phrases : null },
      problems: [],
    });
  }
});

test("the random scenes vary every key", () => {
  const queries = [...randomScenes(1500)].map((scene) => toQuery(scene, catalogue));
  for (const key of KEYS) assert.ok(new Set(queries.map((query) => query.get(key))).size > 1, key);
});

test("phrases are in a link only while they are on the screen with an example", () => {
  const typed = [{ model: "reader", picture: "own:1" }, { phrases: ["my rash"] }];
  const phrasesIn = (...changes) => toQuery(after(...typed, ...changes), catalogue).get("classes");
  assert.equal(phrasesIn(), null);
  assert.equal(phrasesIn({ model: "small" }, { picture: "parrot" }), null);
  assert.equal(phrasesIn({ picture: "parrot" }), "my rash");
  const beside = { compare: { setups: [{ model: "reader", patch_size: 16 }] } };
  assert.equal(phrasesIn({ picture: "parrot", model: "small" }, beside), null);
  assert.equal(phrasesIn({ picture: "parrot", model: "small", tab: "compare" }, beside), "my rash");
  assert.ok(!toQuery(after(...typed, { model: "small" }), catalogue, true).has("classes"), "nor in a talk's scene");
});

test("the links of the first release open as they did", () => {
  const expected = after({ model: "large", patch_size: 32, view: { kind: "chefer", target: 281, layer: 11 } });
  assert.deepEqual(read("example=parrot&model=large&patch=32&view=chefer&class=281&layer=12"), {
    scene: expected,
    problems: [],
  });
});

test("a link has nothing of a visitor's own photo, and says so", () => {
  const scene = after({ picture: "own:1" }, { view: { kind: "class", target: 5, patch: 3 }, edits: { erased: [1] } });
  const link = String(toQuery(scene, catalogue));
  assert.equal(link, "photo=not-shared&model=small&patch=16&view=class");
  assert.match(read(link).problems[0], /own photo/);
  assert.equal(read("example=own:1").scene.picture, "parrot");
});

test("a wrong value is named, and the rest of the link holds", () => {
  const takesAnyText = ["photo", "run", "hide", "classes"];
  for (const key of KEYS.filter((each) => !takesAnyText.includes(each) && each !== "model")) {
    for (const wrong of ["", "-5", "1e99", "%", "__proto__"]) {
      const { scene, problems } = read(new URLSearchParams({ model: "hybrid", [key]: wrong }));
      assert.deepEqual(scene, after({ model: "hybrid" }), `${key}=${wrong}`);
      assert.match(problems.join(), new RegExp(`link’s ${key} `));
    }
  }
});
