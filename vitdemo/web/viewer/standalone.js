// Runs the viewer outside the app, where it keeps its own state: in an exported file, and as a Gradio component.
import { setOverlays } from "./colours.js";
import { bitmap, button, element } from "./dom.js";
import { followKeys } from "./keyboard.js";
import { Maps } from "./maps.js";
import { Viewer } from "./viewer.js";

/** @import { Look, Shown } from "./viewer.js" */

/** @import { SelfContained as Exported, View as WireView } from "../wire.js" */
/** @typedef {Omit<Exported, "view"> & Record<keyof Pick<Exported, "view">, Required<WireView>>} SelfContained */

export class Standalone {
  title = element("h2");
  note = element("p", { class: "quiet" });
  #head = element("select");
  #headLabel = element("label", { hidden: true }, "Attention head", this.#head);
  /** @type {Shown | null} */
  #shown = null;

  /**
   * @param {HTMLElement} root
   * @param {SelfContained} first
   * @param {{ isWholePage: boolean, onPatch?: () => void, onClass?: (index: number) => void }} options
   */
  constructor(root, first, { isWholePage, onPatch, onClass }) {
    setOverlays(first.overlays);
    const [stage, under, classes] = ["stage", "under", "classes"].map((name) => element("div", { class: name }));
    const caption = element("p", { class: "caption" });
    const strip = element("nav", { class: "strip", "aria-label": "Layers" });
    this.answers = element("aside", { class: "answers" }, this.title, classes, caption, this.#headLabel, this.note);
    root.replaceChildren(element("section", { class: "centre" }, stage, under), this.answers, strip);

    /** @type {Look & Pick<Required<WireView>, "head">} */
    this.look = first.view;
    /** @param {Partial<Look>} changes */
    const onLook = (changes) => {
      this.look = { ...this.look, ...changes };
      this.#draw();
      if ("patch" in changes) onPatch?.();
    };
    /** @type {Viewer} */
    this.viewer = new Viewer({ stage, under, classes, caption, strip }, { onLook, onClass });
    this.#head.onchange = () => this.#draw();
    followKeys(root, isWholePage, (event) => !event.ctrlKey && !event.metaKey && this.viewer.key(event));
  }

  /** @param {Shown} shown */
  show(shown) {
    const { title, model_note, size_note, edit_note, credit_note, heads } = shown.maps.result;
    this.title.textContent = title;
    this.note.textContent = `${model_note} ${size_note} ${edit_note} ${credit_note}`;
    this.#headLabel.hidden = !heads;
    const names = (heads ?? []).map((_, place) => (place ? String(place) : "mean of all heads"));
    this.#head.replaceChildren(...names.map((name) => element("option", {}, name)));
    this.#head.selectedIndex = (this.look.head ?? -1) + 1;
    this.#shown = shown;
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { maps, picture } = this.#shown;
    const head = this.#head.selectedIndex > 0 ? this.#head.selectedIndex - 1 : null;
    const isAnotherHead = maps.result.heads && head !== this.look.head;
    this.viewer.show(isAnotherHead ? { maps: maps.ofHead(head), picture } : this.#shown, this.look);
  }
}

/** Follows the system's dark mode. In the app, Gradio does this. */
export function followColourScheme() {
  document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
}

/** Starts an exported file. @param {HTMLElement} root @param {SelfContained} saved */
export async function showExport(root, saved) {
  followColourScheme();
  const picture = await bitmap(saved.picture);
  const first = await new Maps(saved.result).decodePartner();
  const back = button("Back to the first map", () => show(null), { hidden: true });
  const standalone = new Standalone(root, saved, { isWholePage: true, onClass: show });

  /** @param {number | null} target */
  function show(target) {
    const ofClass = target === null ? undefined : saved.of_classes?.[target];
    back.hidden = !ofClass;
    standalone.show({ maps: ofClass ? new Maps(ofClass) : first, picture });
  }

  standalone.answers.append(back);
  show(null);
}
