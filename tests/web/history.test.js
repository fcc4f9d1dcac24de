import assert from "node:assert/strict";
import { test } from "node:test";
import { presentScene, pushScene } from "../../vitdemo/web/scene/browser-history.js";
import { after, catalogue } from "./catalogue.js";

/** Stands in for a browser's window in a frame, and returns the messages that its parent gets. */
function frameAt(address) {
  const messages = [];
  const history = {
    state: null,
    pushState(state, _, url) {
      history.state = state;
      globalThis.location = new URL(url);
    },
  };
  const parent = { postMessage: (message) => messages.push(message) };
  Object.assign(globalThis, { history, parent, location: new URL(address), window: { setTimeout: () => 0 } });
  return messages;
}

test("the page around a private Space gets the scene, and never the frame's token", () => {
  const messages = frameAt("http://localhost/?__sign=secret&__theme=dark");
  pushScene(after({ edits: { erased: [1, 2] } }), catalogue);
  assert.deepEqual(messages, [{ queryString: "?example=parrot&model=small&patch=16&view=rollout&erased=1,2" }]);
  assert.equal(location.searchParams.get("__sign"), "secret", "a reload of the frame still needs it");
});

test("phrases that are off the screen stay out of the address, and survive a reload", () => {
  frameAt("http://localhost/");
  const scene = after({ model: "reader", phrases: ["my rash"] }, { model: "small" });
  pushScene(scene, catalogue);
  assert.ok(!location.search.includes("rash"));
  assert.deepEqual(presentScene(catalogue), { scene, problems: [] });
});
