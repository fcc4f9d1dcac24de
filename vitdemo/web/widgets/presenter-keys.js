// Handles the keys that step through layers, examples, patch sizes and models in Explore, also from a clicker.
import { can, readyModels, shownKind, takes } from "../scene/catalogue.js";
import { setText } from "../viewer/dom.js";

/**
 * Returns the item `step` places after the current one, wrapping around at the ends.
 * @template T @param {T[]} list @param {T} current @param {number} step
 */
function after(list, current, step) {
  const place = list.indexOf(current);
  return place < 0 ? list[0] : list[(place + step + list.length) % list.length];
}

/**
 * Connects the presenter's controls, and returns the handler of their keys.
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {import("../viewer/viewer.js").Viewer} viewer
 */
export function presenter(store, page, viewer) {
  const hasLayers = () => takes(shownKind(store), "layer");
  const backToFirstKind = () => store.go({ view: { kind: store.catalogue.kinds[0].name } });

  /** @type {Record<string, { sentence: string, go: (step: number) => void }>} */
  const steppers = {
    l: {
      sentence: "The clicker steps through the layers.",
      go(step) {
        const { depth } = store.model;
        if (!hasLayers()) backToFirstKind();
        else store.go({ view: { layer: ((store.scene.view.layer ?? depth - 1) + step + depth) % depth } });
      },
    },
    e: {
      sentence: "The clicker steps through the examples.",
      go: (step) => store.go({ picture: after(store.catalogue.examples, store.scene.picture, step) }),
    },
    s: {
      sentence: "The clicker steps through the patch sizes.",
      go: (step) => store.go({ patch_size: after(store.model.patch_sizes, store.scene.patch_size, step) }),
    },
    m: {
      sentence: "The clicker steps through the models.",
      go(step) {
        // No key starts a download in the middle of a talk.
        const ready = readyModels(store.catalogue);
        if (ready.length) store.go({ model: after(ready, store.model, step).name });
      },
    },
  };
  let clicker = steppers.l;

  page.toRollout.onclick = backToFirstKind;
  page.help.onclick = () => page.keys.showModal();
  store.subscribe(() => {
    page.tab.classList.toggle("presenting", store.scene.presenting);
    page.toRollout.hidden = hasLayers() || !can(store.model, "attention");
  });
  setText(page.clicker, clicker.sentence);

  /** @param {KeyboardEvent} event */
  return (event) => {
    const key = event.key.toLowerCase();
    const { presenting } = store.scene;
    const arrowsClick = presenting && !event.shiftKey;
    if (key === "pagedown" || (arrowsClick && key === "arrowright")) {
      clicker.go(1);
    } else if (key === "pageup" || (arrowsClick && key === "arrowleft")) {
      clicker.go(-1);
    } else if (viewer.key(event)) {
      return true;
    } else if (Object.hasOwn(steppers, key)) {
      clicker = steppers[key];
      setText(page.clicker, clicker.sentence);
      clicker.go(event.shiftKey ? -1 : 1);
    } else if (key === "r") {
      backToFirstKind();
    } else if (key === "?") {
      page.keys.showModal();
    } else {
      return false;
    }
    return true;
  };
}
