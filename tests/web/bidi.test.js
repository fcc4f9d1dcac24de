// Tests that users' names keep their own direction inside English sentences, and are never taken for terms.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isolateNames } from "../../vitdemo/web/viewer/bidi.js";
import { setGlossary, splitAtTerms } from "../../vitdemo/web/viewer/glossary.js";

test("only a quoted name with right-to-left letters is isolated, and only once", () => {
  const isolated = isolateNames("Why “חתול 2!” rather than “犬”?");
  assert.equal(isolated, "Why “\u2067חתול 2!\u2069” rather than “犬”?");
  assert.equal(isolateNames(isolated), isolated);
});

test("a class called “kitchen sink” is not a term", () => {
  setGlossary([{ name: "sink", definition: "", also: [], only_with: [] }]);
  assert.deepEqual(splitAtTerms("It is a “kitchen sink”.", new Set()), ["It is a “kitchen sink”."]);
});
