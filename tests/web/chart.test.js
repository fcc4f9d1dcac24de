// Tests the axes and labels of charts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { layOutAxis } from "../../vitdemo/web/widgets/chart-axis.js";
import { placeNames } from "../../vitdemo/web/widgets/chart-labels.js";

const marks = (values) => layOutAxis({ label: "seconds" }, values, 0, 100).marks;

test("an axis has round marks, also when its values span nothing", () => {
  assert.deepEqual(marks([0, 19]), [0, 5, 10, 15]);
  for (const values of [[], [0], [0, 1e-9]]) assert.deepEqual(marks(values), [0, 0.5, 1]);
});

test("the name of a point moves down only if a higher name is in its way", () => {
  const points = [
    { name: "98.0%", x: 300, y: 12 },
    { name: "100.0%", x: 300, y: 6 },
    { name: "99.0%", x: 100, y: 9 },
    { name: "35.8%", x: 300, y: 200 },
  ];
  const heights = Object.fromEntries(placeNames(points, 400).map(({ name, y }) => [name, y]));
  assert.deepEqual(heights, { "100.0%": 20, "99.0%": 23, "98.0%": 34, "35.8%": 214 });
});
