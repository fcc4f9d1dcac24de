// Tests that the page writes probabilities as Python's `probability_text` does.
import assert from "node:assert/strict";
import { test } from "node:test";
import { probabilityText } from "../../vitdemo/web/viewer/dom.js";

test("a probability is never rounded to certainty", () => {
  const texts = [0, 0.00049, 0.00099, 0.001, 0.5, 0.999, 0.9991, 1].map(probabilityText);
  assert.deepEqual(texts, ["<0.1%", "<0.1%", "<0.1%", "0.1%", "50.0%", "99.9%", ">99.9%", ">99.9%"]);
});
