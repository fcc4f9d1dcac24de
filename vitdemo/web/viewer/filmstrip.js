// Draws the filmstrip: a small map for each layer, which the visitor can click, drag along or play.
import { button, clamp, element, press, setText } from "./dom.js";
import { PatchCanvas } from "./patch-canvas.js";
import { followPointer } from "./pointer.js";
import { setTextWithTerms } from "./terms.js";

const MILLISECONDS_A_LAYER = 450;

export class Filmstrip {
  /** @type {{ canvas: PatchCanvas, frame: HTMLElement }[]} */
  #frames = [];
  #layer = 0;
  #timer = 0;
  #stepName = "";
  #about = element("span");
  #row = element("div", { class: "frames" });
  #play = button("▶", () => this.play(), {
    class: "play",
    "aria-label": "Play through the layers",
    "aria-pressed": "false",
  });

  /** @param {HTMLElement} box @param {(layer: number) => void} onLayer */
  constructor(box, onLayer) {
    this.box = box;
    this.onLayer = onLayer;
    const advice = element("span", {}, " Choose one to see the map at that step.");
    box.append(element("p", { class: "quiet about-layers" }, this.#about, advice), this.#play, this.#row);
    followPointer(this.#row, {
      onTap: () => {},
      onPoint: (place, event) => {
        if (!place || !event.buttons) return;
        const passed = this.#frames.filter(({ frame }) => frame.getBoundingClientRect().left <= event.clientX);
        onLayer(clamp(passed.length - 1, 0, this.#frames.length - 1));
      },
    });
  }

  /** @param {import("./patch-canvas.js").Drawing[]} drawings @param {string} stepName "layer" or "stage" */
  draw(drawings, stepName) {
    const isOutdated = drawings.length !== this.#frames.length || stepName !== this.#stepName;
    this.#stepName = stepName;
    if (isOutdated) this.#makeFrames(drawings.length);
    for (const [layer, drawing] of drawings.entries()) this.#frames[layer].canvas.draw(drawing);
  }

  /** @param {number} layer */
  mark(layer) {
    this.#layer = layer;
    for (const [each, { frame }] of this.#frames.entries()) press(frame, each === layer);
  }

  play(isOn = !this.#timer) {
    clearInterval(this.#timer);
    const step = () => this.onLayer((this.#layer + 1) % this.#frames.length);
    this.#timer = isOn && this.#frames.length > 1 ? window.setInterval(step, MILLISECONDS_A_LAYER) : 0;
    setText(this.#play, this.#timer ? "❚❚" : "▶");
    press(this.#play, this.#timer);
  }

  /** @param {number} count */
  #makeFrames(count) {
    this.#frames = Array.from({ length: count }, (_, layer) => {
      const canvas = new PatchCanvas(`Map of layer ${layer + 1}`);
      const content = [canvas.element, element("span", {}, String(layer + 1))];
      return { canvas, frame: button(content, () => this.onLayer(layer), { "aria-label": `Layer ${layer + 1}` }) };
    });
    this.#row.replaceChildren(...this.#frames.map(({ frame }) => frame));
    setTextWithTerms(this.#about, `The model works in ${count} steps, called ${this.#stepName}s.`);
    this.box.hidden = count < 2;
    if (count < 2) this.play(false);
  }
}
