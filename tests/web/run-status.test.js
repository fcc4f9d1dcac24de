import assert from "node:assert/strict";
import { test } from "node:test";

globalThis.document = { createElement: () => ({ getContext() {} }) }; // The charts make a canvas when they are imported.
const { runStatus } = await import("../../vitdemo/web/widgets/run-status.js");

test("a run that has finished is not said to be stopping while its process ends", () => {
  const run = { training: true, history: [{ used: 1, val_accuracy: 0.5, val_pictures: 4 }], finished: true };
  assert.match(runStatus(run, true, null), /100% done/);
  assert.match(runStatus({ ...run, finished: false }, true, null), /^Stopping/);
});
