// Explore's keys that step through layers, examples, patch sizes and models, as a clicker does.
import { isClassMap, readyViTs } from "../scene/catalogue.js";
import { setText } from "../viewer/dom.js";

/** The item `step` places on, around the end. @template T @param {T[]} list @param {T} current @param {number} step */
function after(list, current, step) {
  const place = list.indexOf(current);
  return place < 0 ? list[0] : list[(place + step + list.length) % list.length];
}

/**
 * Returns the handler of its keys.
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {import("../viewer/viewer.js").Viewer} viewer
 */
export function presenter(store, page, viewer) {
  const showsClassMap = () => isClassMap(store.catalogue, store.scene.view.kind);
  const backToRollout = () => store.go({ view: { kind: "rollout" } });

  /** @type {Record<string, { sentence: string, go: (step: number) => void }>} */
  const steppers = {
    l: {
      sentence: "The clicker steps through layers.",
      go(step) {
        const { depth } = store.model;
        if (showsClassMap())
          backToRollout(); // a class map has no layers
        else store.go({ view: { layer: ((store.scene.view.layer ?? depth - 1) + step + depth) % depth } });
      },
    },
    e: {
      sentence: "The clicker steps through examples.",
      go: (step) => store.go({ picture: after(store.catalogue.examples, store.scene.picture, step) }),
    },
    s: {
      sentence: "The clicker steps through patch sizes.",
      go: (step) => store.go({ patch_size: after(store.model.patch_sizes, store.scene.patch_size, step) }),
    },
    m: {
      sentence: "The clicker steps through models.",
      go(step) {
        // No key starts a download in the middle of a talk.
        const ready = readyViTs(store.catalogue);
        if (ready.length) store.go({ model: after(ready, store.model, step).name });
      },
    },
  };
  let clicker = steppers.l;

  page.toRollout.onclick = backToRollout;
  page.help.onclick = () => page.keys.showModal();
  store.subscribe(() => {
    page.tab.classList.toggle("presenting", store.scene.presenting);
    page.toRollout.hidden = !showsClassMap();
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
      backToRollout();
    } else if (key === "?") {
      page.keys.showModal();
    } else {
      return false;
    }
    return true;
  };
}
