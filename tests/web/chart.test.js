// Tests the axes of charts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { layOutAxis } from "../../vitdemo/web/widgets/chart-axis.js";

const marks = (values) => layOutAxis({ label: "seconds" }, values, 0, 100).marks;

test("an axis has round marks, also when its values span nothing", () => {
  assert.deepEqual(marks([0, 19]), [0, 5, 10, 15]);
  for (const values of [[], [0], [0, 1e-9]]) assert.deepEqual(marks(values), [0, 0.5, 1]);
});
