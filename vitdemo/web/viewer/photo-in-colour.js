// Shows a reviewed picture in its own colours beside its map. The photo under a map is grey, which hides a colour cast.
import { PatchCanvas } from "./patch-canvas.js";

/** @typedef {Pick<import("../wire.js").EncodedCrop, "grid" | "patches">} Cue The patches that a cue covers. */

export class PhotoInColour {
  #canvas = new PatchCanvas("The picture in its own colours");

  /** @param {HTMLElement} stage The viewer's box for pictures. */
  constructor(stage) {
    this.#canvas.element.classList.add("in-colour");
    this.#canvas.element.hidden = true;
    stage.append(this.#canvas.element);
  }

  /** @param {import("./patch-canvas.js").Picture | null} picture @param {Cue} [cue] Its patches get a ring. */
  show(picture, cue) {
    this.#canvas.element.hidden = !picture;
    if (!picture) return;
    this.#canvas.draw({
      picture,
      aspect: picture.width / picture.height,
      grid: cue?.grid ?? [1, 1],
      sinks: cue?.patches,
    });
  }
}
