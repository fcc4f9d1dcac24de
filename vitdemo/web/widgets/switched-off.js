// Makes the bar that lists the heads, layers and neurons which are switched off, and switches them on again.
import { editing, undoing, withoutSwitches } from "../scene/edits.js";
import { partsOff, toggling } from "../scene/switches.js";
import { button, element } from "../viewer/dom.js";
import { explainedAs } from "../viewer/terms.js";

const MOST_LISTED = 4;

/** @param {import("../scene/store.js").Store} store */
export function switchedOffBar(store) {
  const list = element("span", { class: "parts" });
  const undo = button("Undo", () => store.go(undoing(store.scene)), { class: "link undo" });
  const allOn = button("Switch all on", () => store.go(editing(store.scene, withoutSwitches(store.scene.edits))), {
    class: "link",
  });
  const bar = element(
    "div",
    { class: "switched-off", role: "group", "aria-label": "Parts that are switched off" },
    element("b", {}, explainedAs("Switched off:", "ablation")),
    list,
    element("span", { class: "row" }, undo, allOn),
  );

  let listed = "";
  store.subscribe(() => {
    const parts = partsOff(store.scene.edits);
    undo.disabled = !store.scene.earlier_edits.length;
    if (JSON.stringify(parts) === listed) return;
    listed = JSON.stringify(parts);
    const chips = parts.map(({ name, part, label }) =>
      button(label, () => store.go(toggling(store.scene, name, part)), { "aria-label": `Switch on ${label}` }),
    );
    const rest = chips.length > MOST_LISTED ? chips.splice(MOST_LISTED - 1) : [];
    const hadFocus = bar.contains(document.activeElement);
    list.replaceChildren(...chips, rest.length ? element("span", {}, `and ${rest.length} more`) : "");
    bar.hidden = !chips.length;
    // The focused button may be gone, and the page's keys work only while the focus is on the page.
    if (hadFocus && (bar.hidden || !bar.contains(document.activeElement)))
      /** @type {HTMLElement} */ (chips[0] ?? bar.closest(".page")).focus({ preventScroll: true });
  });
  return bar;
}
