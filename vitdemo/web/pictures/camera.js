// Opens the webcam and takes still frames from it.

import { showError } from "../core/notices.js";
import { bytes, context2d, element } from "../viewer/dom.js";
import { canReadCanvas } from "./canvas-readback.js";

export class Camera {
  video = Object.assign(element("video"), { muted: true, playsInline: true });
  #canvas = element("canvas");
  /** @type {MediaStream | null} */
  #stream = null;
  /**
   * It identifies the call of `start` that is under way. `stop` cancels that call by clearing it.
   * @type {object | null}
   */
  #starting = null;

  /** @param {() => void} onLost It is called if the camera is unplugged or taken away. */
  constructor(onLost) {
    this.onLost = onLost;
  }

  get isOn() {
    return this.#stream !== null;
  }

  get isStarting() {
    return this.#starting !== null;
  }

  /** Turns the camera on, and returns whether this call did so. A failure is shown to the visitor. */
  async start() {
    if (this.isOn || this.#starting) return false;
    if (!navigator.mediaDevices) {
      showError("Browsers allow the camera only on localhost or over https.");
      return false;
    }
    if (!canReadCanvas()) {
      showError(
        "This browser’s protection against fingerprinting would turn the camera’s pictures into noise. " +
          "Allow this site to read canvas data, or choose a photo.",
      );
      return false;
    }
    const start = {};
    this.#starting = start;
    /** @type {MediaStream | null} */
    let stream = null;
    try {
      stream = await navigator.mediaDevices.getUserMedia({ video: { width: 480, facingMode: "environment" } });
      if (this.#starting === start) {
        this.video.srcObject = stream;
        await this.video.play();
      }
    } catch (error) {
      if (this.#starting === start) showError(`The camera cannot be opened. ${/** @type {Error} */ (error).message}`);
      this.#starting = null;
    }
    if (this.#starting !== start || !stream) {
      release(stream);
      return false;
    }
    this.#starting = null;
    this.#stream = stream;
    stream.getVideoTracks()[0].onended = () => this.#lose();
    return true;
  }

  stop() {
    release(this.#stream);
    this.#stream = null;
    this.#starting = null;
    this.video.srcObject = null;
  }

  /** Returns the current frame as a JPEG, or null if the camera is off. `toBlob` would wait for the page to be idle. */
  frame() {
    if (this.#stream && !this.#stream.active) this.#lose();
    if (!this.isOn) return null;
    Object.assign(this.#canvas, { width: this.video.videoWidth, height: this.video.videoHeight });
    context2d(this.#canvas, { willReadFrequently: true }).drawImage(this.video, 0, 0);
    return new Blob([bytes(this.#canvas.toDataURL("image/jpeg", 0.88).split(",")[1])], { type: "image/jpeg" });
  }

  #lose() {
    this.stop();
    showError("The camera was unplugged, or another program is using it.");
    this.onLost();
  }
}

/** @param {MediaStream | null} stream */
function release(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}
