// Compares and validates the plain values that a scene is made of.

/** Returns whether two values are equal as JSON. @param {unknown} a @param {unknown} b */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Returns the value if it is a whole number from 0 to `count` - 1, and otherwise null. @param {number | null} value */
export function asIndex(value, count = 2 ** 31) {
  return value !== null && Number.isInteger(value) && value >= 0 && value < count ? value : null;
}

/**
 * Sorts indices, or pairs of them, and drops repeats. The same choices then make the same link and the same request.
 * @template {number | number[]} Item @param {Item[]} items
 */
export function inOrder(items) {
  const distinct = [...new Map(items.map((item) => [String(item), item])).values()];
  return distinct.sort((a, b) => {
    const [first, second] = [[a].flat(), [b].flat()];
    return first[0] - second[0] || first[1] - second[1];
  });
}

/** @param {number} value */
export const isFraction = (value) => value >= 0 && value <= 1;
