// The choice of map, and the controls that belong to the chosen one only.
import { familyOf, hasClasses } from "../scene/catalogue.js";
import { Choices } from "../viewer/choice-buttons.js";
import { button, element, setText } from "../viewer/dom.js";
import { classSearch } from "./class-search.js";
import { fillList } from "./shared-controls.js";

// Each family is named after its first kind of map.
const FAMILIES = [
  { value: "rollout", text: "Rollout", title: "Where information flowed, through all layers so far" },
  { value: "class", text: "Why this class", title: "The evidence for one class" },
  { value: "attention", text: "Attention", title: "Where one layer and head looks" },
  { value: "features", text: "Features", title: "Which patches the model takes to be alike" },
];

/**
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {() => import("../viewer/maps.js").Result | null} resultOnScreen
 */
export function mapOptions(store, page, resultOnScreen) {
  /** @param {Partial<import("../scene/scene.js").View>} view */
  const set = (view) => store.go({ view });
  const families = new Choices("Kind of map", (kind) => {
    if (kind !== familyOf(store.catalogue, store.scene.view.kind)) set({ kind });
  });
  const rules = new Choices("Rollout rule", (kind) => set({ kind }));
  const methods = new Choices("Method", (kind) => set({ kind }));
  page.families.prepend(families.element);
  page.rules.append(rules.element);
  const target = () => store.scene.view.target ?? resultOnScreen()?.target ?? null;
  const clearAgainst = button("✕", () => set({ against: null }), {
    "aria-label": "Stop setting it against another class",
  });
  const searches = [
    classSearch(store, {
      label: "Search all classes",
      placeholder: "Any class…",
      onChoose: (target) => set({ target }),
    }),
    classSearch(store, {
      label: "Rather than which class",
      placeholder: "rather than…",
      onChoose: (against) => set({ target: target(), against }),
      except: target,
    }),
  ];
  page.methods.append(methods.element, element("div", { class: "row searches" }, searches, clearAgainst));
  page.fusion.onchange = () => set({ fusion: page.fusion.value });
  page.discard.oninput = () => set({ discard: Number(page.discard.value) });
  page.head.onchange = () => set({ head: page.head.value === "" ? null : Number(page.head.value) });
  page.sinks.onchange = () => set({ sinks: page.sinks.checked });

  /** @param {string} family */
  function kindsOf(family) {
    const kinds = store.catalogue.kinds.filter((kind) => kind.family === family);
    return kinds.map(({ name, label, description }) => ({ value: name, text: label, title: description }));
  }

  store.subscribe(() => {
    const { view } = store.scene;
    const family = familyOf(store.catalogue, view.kind);
    families.show(FAMILIES, family);
    families.buttons[1].disabled = !hasClasses(store.model);
    rules.show(kindsOf("rollout"), view.kind);
    methods.show(kindsOf("class"), view.kind);
    for (const group of page.options.querySelectorAll("[data-for]")) {
      group.hidden = group.dataset.for !== view.kind && group.dataset.for !== family;
    }
    const heads = Array.from({ length: store.model.heads }, (_, value) => ({ value, text: String(value + 1) }));
    fillList(page.head, [{ value: "", text: "mean of all" }, ...heads], view.head ?? "");
    page.fusion.value = view.fusion;
    page.discard.value = view.discard;
    setText(page.discarded, `${Math.round(100 * view.discard)}%`);
    page.sinks.checked = view.sinks;
    clearAgainst.hidden = view.against === null;
  });
}
