// Tests that users' names keep their own direction inside English sentences, and are never taken for terms.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isolated, isolateNames } from "../../vitdemo/web/viewer/bidi.js";
import { setGlossary, splitAtTerms } from "../../vitdemo/web/viewer/glossary.js";

test("only a quoted name with right-to-left letters is isolated, and only once", () => {
  const sentence = isolateNames("Why “חתול 2!” rather than “犬”?");
  assert.equal(sentence, "Why “\u2067חתול 2!\u2069” rather than “犬”?");
  assert.equal(isolateNames(sentence), sentence);
});

test("a name that stands alone is isolated only if it has right-to-left letters", () => {
  assert.deepEqual(["כלב 1!", "犬", "−0.5"].map(isolated), ["\u2067כלב 1!\u2069", "犬", "−0.5"]);
});

test("a class called “kitchen sink” is not a term", () => {
  setGlossary([{ name: "sink", definition: "", also: [], only_with: [] }]);
  assert.deepEqual(splitAtTerms("It is a “kitchen sink”.", new Set()), ["It is a “kitchen sink”."]);
});
