// Turns mouse and touch events into pointing, taps and strokes, by the same rules everywhere.

/** @typedef {[number, number]} Place A position across and down an element, each from 0 to 1. */

/**
 * @typedef {object} Gestures
 * @property {(place: Place | null, event: MouseEvent) => void} [onPoint] It gets null when the pointer leaves.
 * @property {(place: Place, event: MouseEvent) => void} [onTap] By default a tap or a click points.
 * @property {() => boolean} [isDrawing] Whether a drag makes a stroke.
 * @property {(from: Place, to: Place, stroke: object) => void} [onStroke] `stroke` is the same all along one drag.
 */

const SIDEWAYS = 8; // pixels

/**
 * A finger points by dragging sideways. Any other drag scrolls the page, and does nothing else.
 * @param {HTMLElement} target
 * @param {Gestures} gestures
 */
export function followPointer(target, { onPoint, onTap = onPoint, isDrawing, onStroke }) {
  /** @type {{ x: number, y: number, isPointing: boolean } | null} */
  let finger = null;
  /** @type {{ place: Place } | null} */
  let stroke = null;

  /** @param {MouseEvent} event @returns {Place} */
  function placeOf(event) {
    const box = target.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  /** @param {PointerEvent} event */
  function isScrolling(event) {
    if (event.pointerType !== "touch" || !finger) return false;
    const across = Math.abs(event.clientX - finger.x);
    finger.isPointing ||= across > SIDEWAYS && across > Math.abs(event.clientY - finger.y);
    return !finger.isPointing;
  }

  /** @param {PointerEvent} event */
  function extendStroke(event) {
    const place = placeOf(event);
    if (place.some((share) => share < 0 || share > 1)) return;
    stroke ??= { place };
    onStroke?.(stroke.place, place, stroke);
    stroke.place = place;
  }

  target.classList.add("pointable");
  target.addEventListener("pointerdown", (event) => {
    finger = { x: event.clientX, y: event.clientY, isPointing: false };
    stroke = null;
    if (event.button === 0 && isDrawing?.()) extendStroke(event);
  });
  target.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && isDrawing?.()) extendStroke(event);
    else if (!isScrolling(event)) onPoint?.(placeOf(event), event);
  });
  // Without this, a quick drag would also start an invisible scroll, which swallows the next tap.
  target.addEventListener("touchmove", (event) => {
    if (event.cancelable && (finger?.isPointing || isDrawing?.())) event.preventDefault();
  });
  target.addEventListener("pointerleave", (event) => {
    stroke = null;
    onPoint?.(null, event);
  });
  target.addEventListener("click", (event) => {
    if (!isDrawing?.()) onTap?.(placeOf(event), event);
  });
}
