// Draws the slider that chooses a patch size. It has one stop for each size that the model can read.
import { same } from "../scene/values.js";
import { element, setAttribute } from "../viewer/dom.js";

/** @param {import("../scene/store.js").Store} store */
export function patchSizeSlider(store) {
  const slider = element("input", { type: "range", min: 0, "aria-label": "Patch size" });
  const stops = element("div", { "aria-hidden": "true", translate: "no" });
  const box = element("div", { class: "size-slider" }, stops, slider);
  /** @type {number[]} */
  let sizes = [];
  slider.oninput = () => store.go({ patch_size: sizes[slider.valueAsNumber] });

  store.subscribe(() => {
    if (!same(sizes, store.model.patch_sizes)) {
      sizes = store.model.patch_sizes;
      const stop = (/** @type {number} */ patch_size) =>
        element("span", { onclick: () => store.go({ patch_size }) }, String(patch_size));
      stops.replaceChildren(...sizes.map(stop));
      Object.assign(slider, { max: sizes.length - 1, disabled: sizes.length < 2 });
      box.style.setProperty("--stops", String(sizes.length));
    }
    const chosen = sizes.indexOf(store.scene.patch_size);
    slider.value = String(chosen);
    setAttribute(slider, "aria-valuetext", `${store.scene.patch_size} pixels`);
    for (const [place, stop] of [...stops.children].entries()) stop.classList.toggle("chosen", place === chosen);
  });
  return box;
}
