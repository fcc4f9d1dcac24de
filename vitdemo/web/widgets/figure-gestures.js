// In all of Inside's figures, pointing shows a patch or a layer for the moment, and a click or a tap keeps it.

/** @import { Context, Focus } from "./figures.js" */

/**
 * How a chart, a table of cells or a sequence reports the x value, the row or the patch under the pointer.
 * @typedef {object} NumberGestures
 * @property {(number: number | null) => void} [onPoint] With null when the pointer leaves.
 * @property {(number: number) => void} [onTap]
 */

/**
 * @param {Context} context
 * @param {(number: number) => Partial<Focus> | null} focusAt Returns null where there is nothing to focus on.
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
