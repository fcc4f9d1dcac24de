// Makes the controls that several tabs share, such as the list of models and the choice of patch size.
import { can, canGive, givesValues } from "../scene/catalogue.js";
import { same } from "../scene/values.js";
import { element, press } from "../viewer/dom.js";
import { withTerms } from "../viewer/terms.js";

/** @import { Store } from "../scene/store.js" */
/** @import { Option } from "../viewer/choice-buttons.js" */
/** @import { ModelListing } from "../wire.js" */

/** @param {number} count */
export function millions(count) {
  if (count >= 10) return `${Math.round(count)} M`;
  return `${count.toFixed(count < 1 ? 2 : 1)} M`;
}

/** @param {ModelListing} model */
export function modelFacts({ parameters, accuracy, about }) {
  const count = millions(parameters).replace("M", "million");
  const size = `This model has ${count} parameters, which are numbers learned from examples.`;
  if (accuracy)
    return `${size} It names ${accuracy.toFixed(1)}% of the photos in a standard test (ImageNet) correctly.`;
  return about ? `${size} ${about}` : size;
}

/**
 * Returns a sentence on why some features are off for a model that is not a plain ViT.
 * @param {ModelListing} model @param {string} areOff Which they are, as in "Inside is off".
 */
export function whyOff({ title }, areOff) {
  return `${areOff}, because ${title} is not a plain ViT: vitdemo cannot read attention between all of its patches.`;
}

/** @param {ModelListing[]} models @returns {Option[]} */
export function modelOptions(models) {
  return models.map(({ name, title, downloaded, megabytes, group }) => ({
    value: name,
    group,
    text: downloaded === false ? `${title} (${megabytes} MB download)` : title,
  }));
}

/** @param {ModelListing} model @returns {Option[]} */
export const sizeOptions = ({ patch_sizes }) => patch_sizes.map((size) => ({ value: size, text: `${size} px` }));

/**
 * Returns an option for each of these kinds or families of map. Those that the model cannot give are disabled.
 * @param {Store} store
 * @param {{ name: string, label: string, label_for_values?: string | null, description: string }[]} kinds
 * @returns {Option[]}
 */
export function kindOptions({ model, catalogue }, kinds) {
  return kinds.map(({ name, label, label_for_values, description }) => ({
    value: name,
    text: (givesValues(model) && label_for_values) || label,
    title: description,
    disabled: !canGive(model, name, catalogue),
  }));
}

/** @type {WeakMap<Element, Option[]>} */
const shownOptions = new WeakMap();

/**
 * Fills a drop-down list. Its options are replaced only if they differ, so that an open list stays open.
 * @param {HTMLSelectElement} select @param {Option[]} options @param {string | number} chosen
 */
export function fillList(select, options, chosen) {
  if (!same(shownOptions.get(select), options)) {
    const groups = [...new Set(options.map(({ group }) => group))];
    const inGroup = (/** @type {string | undefined} */ name) =>
      options.filter(({ group }) => group === name).map(({ value, text }) => element("option", { value }, text));
    select.replaceChildren(
      ...(groups.length > 1
        ? groups.map((label) => element("optgroup", { label }, inGroup(label)))
        : inGroup(groups[0])),
    );
    shownOptions.set(select, options);
  }
  if (select.value !== String(chosen)) select.value = String(chosen);
}

/** @param {Store} store */
export function modelList(store) {
  const select = element("select", { "aria-label": "Model" });
  select.onchange = () => store.go({ model: select.value });
  store.subscribe(() => {
    fillList(select, modelOptions(store.catalogue.models), store.scene.model);
  });
  return select;
}

/** Returns the choice of patch size as a drop-down list, where there is no room for a slider. @param {Store} store */
export function patchSizeList(store) {
  const select = element("select", { "aria-label": "Patch size" });
  select.onchange = () => store.go({ patch_size: Number(select.value) });
  store.subscribe(() => {
    fillList(select, sizeOptions(store.model), store.scene.patch_size);
    select.hidden = !can(store.model, "patch_size");
  });
  return select;
}

/** Returns the checkbox that turns adapters off. @param {Store} store */
export function bareWeightsBox(store) {
  const box = element("input", { type: "checkbox" });
  box.onchange = () => store.go({ adapted: !box.checked });
  store.subscribe(() => {
    box.checked = !store.scene.adapted;
  });
  return element("label", {}, box, element("span", {}, withTerms("Bare weights (no adapter)")));
}

/** Makes `opener` open and close a panel. @param {Store} store @param {HTMLElement} opener @param {string} panel */
export function togglesPanel(store, opener, panel) {
  opener.onclick = () => store.go({ panel: store.scene.panel === panel ? null : panel });
  store.subscribe(() => press(opener, store.scene.panel === panel));
}
