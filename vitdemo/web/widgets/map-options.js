// Runs the buttons that choose a kind of map, and shows the controls for the options that the chosen kind declares.
import { can, givesValues, shownKind, takes } from "../scene/catalogue.js";
import { Choices } from "../viewer/choice-buttons.js";
import { button, setText } from "../viewer/dom.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { classSearch } from "./class-search.js";
import { kindOptions } from "./shared-controls.js";

const VALUES_LISTED = 8; // Explore lists this many of a regressor's outputs, so only more need a search.

/**
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {() => import("../viewer/maps.js").Result | null} resultOnScreen
 */
export function mapOptions(store, page, resultOnScreen) {
  /** @param {Partial<import("../scene/scene.js").View>} view */
  const set = (view) => store.go({ view });
  const families = new Choices("Kind of map", (kind) => {
    if (kind !== shownKind(store).family) set({ kind });
  });
  const methods = new Choices("Method", (kind) => set({ kind }));
  page.families.prepend(families.element);
  page.methods.prepend(methods.element);
  const target = () => store.scene.view.target ?? resultOnScreen()?.target ?? null;
  const clearAgainst = button("✕", () => set({ against: null }), {
    "aria-label": "Stop comparing with another class",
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
  page.searches.append(...searches, clearAgainst);
  page.fusion.onchange = () => set({ fusion: page.fusion.value });
  page.discard.oninput = () => set({ discard: Number(page.discard.value) });
  page.sinks.onchange = () => set({ sinks: page.sinks.checked });

  store.subscribe(() => {
    const { scene, model, catalogue } = store;
    const { view } = scene;
    const kind = shownKind(store);
    families.show(kindOptions(store, catalogue.families), kind.family);
    const variants = catalogue.kinds.filter(({ family }) => family === kind.family);
    methods.show(kindOptions(store, variants), kind.name);
    page.methods.hidden = variants.length < 2;
    setTextWithTerms(page.aboutMethod, kind.description);
    page.askWhy.hidden = givesValues(model);
    page.secondPicture.hidden = !kind.takes_second_picture;
    for (const group of page.options.querySelectorAll("[data-option]"))
      group.hidden = !takes(kind, group.dataset.option);
    page.fusion.value = view.fusion;
    page.discard.value = view.discard;
    setText(page.discarded, `${Math.round(100 * view.discard)}%`);
    Object.assign(page.sinks, { checked: view.sinks, disabled: !can(model, "attention") });
    searches[0].hidden = givesValues(model) && model.classes <= VALUES_LISTED;
    searches[1].hidden = givesValues(model);
    clearAgainst.hidden = view.against === null;
  });
}
