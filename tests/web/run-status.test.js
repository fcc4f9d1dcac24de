import assert from "node:assert/strict";
import { test } from "node:test";

globalThis.document = { createElement: () => ({ getContext() {} }) }; // The charts make a canvas when they are imported.
const { runStatus } = await import("../../vitdemo/web/widgets/run-status.js");

test("a run that has finished is not said to be stopping while its process ends", () => {
  const run = { training: true, history: [{ used: 1, val_accuracy: 0.5, val_pictures: 4 }], finished: true };
  assert.match(runStatus(run, true, null), /100% done/);
  assert.match(runStatus({ ...run, finished: false }, true, null), /^Stopping/);
});

test("the time left follows from the pace so far", () => {
  const status = (seconds, used, has_budget = true) =>
    runStatus(
      { training: true, has_budget, history: [{ seconds, used, val_accuracy: 0.5, val_pictures: 4 }] },
      false,
      null,
    );
  assert.match(status(5, 0.25), /25% done, with about 15 seconds left\. /);
  assert.match(status(60, 0.25), /with about 3 minutes left/);
  assert.match(status(60, 0.25, false), /25% done\. /);
  for (const used of [0, 0.05, 0.99]) assert.match(status(20, used), /% done\. /);
});
