// Turns gestures on a figure into a focus. Pointing previews a patch or a layer, and a click or a tap selects it.

/** @import { FigureEvents, Focus } from "./figures.js" */

/**
 * A widget calls these with what is under the pointer: a chart's x value, a matrix's row or a sequence's patch.
 * @typedef {object} NumberGestures
 * @property {(number: number | null) => void} [onPoint] It gets null when the pointer leaves.
 * @property {(number: number) => void} [onTap]
 */

/**
 * @param {FigureEvents} events
 * @param {(number: number) => Partial<Focus> | null} focusAt It returns null where there is nothing to focus on.
 * @returns {NumberGestures}
 */
export function focusGestures({ onPoint, onKeep }, focusAt) {
  return {
    onPoint: (number) => onPoint?.(number === null ? null : focusAt(number)),
    onTap(number) {
      const focus = focusAt(number);
      if (focus) onKeep?.(focus);
    },
  };
}
