// Draws the two parts of a figure that only the step on neurons has: its buttons, and the crops of other pictures.
import { isolated } from "../viewer/bidi.js";
import { button, element, press, setText } from "../viewer/dom.js";

/** @import { CropsPart, NeuronButtonsPart } from "../wire.js" */
/** @import { FigureEvents, Renderer } from "./figures.js" */

/**
 * The buttons are reused, so that the keyboard's focus stays on the one that was pressed.
 * @param {FigureEvents} events @returns {Renderer<NeuronButtonsPart>}
 */
export function neuronButtons({ onKeep, onSwitch }) {
  const box = element("div", { class: "neuron-buttons" });
  /** @type {NeuronButtonsPart} */
  let shown;

  /** @param {number} place */
  function onClick(place) {
    const { action, layer, buttons } = shown;
    const { neuron } = buttons[place];
    if (action === "switch") onSwitch?.(layer, neuron);
    else onKeep?.({ layer, neuron });
  }

  return {
    element: box,
    show(part) {
      shown = part;
      for (const extra of [...box.children].slice(part.buttons.length)) extra.remove();
      for (const [place, { label, note, is_chosen }] of part.buttons.entries()) {
        if (!box.children[place]) box.append(button([element("span"), " ", element("small")], () => onClick(place)));
        const each = box.children[place];
        setText(each.children[0], label);
        setText(each.children[1], note);
        if (part.action === "choose") press(each, is_chosen);
      }
    },
  };
}

/** @returns {Renderer<CropsPart>} */
export function crops() {
  const box = element("ol", { class: "crops" });
  return {
    element: box,
    show(part) {
      box.style.setProperty("--places", String(part.places));
      const items = part.crops.map(({ jpeg, label, note }) => {
        const image = element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "" });
        const caption = element("p", {}, element("span", { title: label }, isolated(label)), element("b", {}, note));
        return element("li", {}, image, caption);
      });
      box.replaceChildren(...items);
    },
  };
}
