// Runs "More options", which folds the experts' options away. Its heading names each one that is in use, since a link or
// a key can set an option while the fold is closed.
import { isFine } from "../core/requests.js";
import { shownKind, takes } from "../scene/catalogue.js";
import { firstScene } from "../scene/scene.js";
import { same } from "../scene/values.js";
import { element } from "../viewer/dom.js";
import { LOOKS } from "../viewer/looks.js";

/** Returns the names of the folded options that differ from their defaults. @param {import("../scene/store.js").Store} store */
function optionsInUse(store) {
  const { view, adapted } = store.scene;
  const usual = firstScene(store.catalogue).view;
  const kind = shownKind(store);
  return [
    view.look !== usual.look && LOOKS.find(({ look }) => look === view.look)?.text,
    view.opacity !== usual.opacity && `Opacity ${Math.round(100 * view.opacity)}%`,
    !view.grid_lines && "No grid lines",
    kind.name !== kind.family && kind.label,
    takes(kind, "fusion") && view.fusion !== usual.fusion && `Heads by ${view.fusion}`,
    takes(kind, "discard") && view.discard > 0 && `Discard ${Math.round(100 * view.discard)}%`,
    isFine(store) && "Fine",
    view.sinks && "Mark sinks",
    !adapted && "Bare weights",
  ].filter((name) => typeof name === "string");
}

/** @param {import("../scene/store.js").Store} store @param {Record<string, any>} page */
export function moreOptions(store, { more, inUse }) {
  more.ontoggle = () => more.open && more.scrollIntoView({ block: "nearest" });
  /** @type {string[]} */
  let named = [];
  store.subscribe(() => {
    const names = optionsInUse(store);
    if (!same(names, named)) inUse.replaceChildren(...names.map((name) => element("b", {}, name)));
    named = names;
  });
}
