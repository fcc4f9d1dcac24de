// Converts single values to and from the text that they have in the page's address.
import { inOrder } from "./values.js";

/** @typedef {{ write: (value: any) => string, read: (text: string) => unknown }} Format */

/** @type {Format} */
export const TEXT = { write: String, read: (text) => text };

/** @type {Format} */
export const NUMBER = { write: String, read: (text) => (text.trim() ? Number(text) : Number.NaN) };

/** @type {Format} An index counts from 0 in the scene, and from 1 in the address, as it does on the page. */
export const FROM_ONE = { write: (value) => String(value + 1), read: (text) => Number(text) - 1 };

/** @type {Format} The third head or neuron of layer 11 is [10, 2] in the scene, and 11.3 in the address. */
export const IN_LAYER = {
  write: (pair) => pair.map(FROM_ONE.write).join("."),
  read: (text) => text.split(".").map(FROM_ONE.read),
};

/** @type {Format} */
export const SWITCH = {
  write: (value) => (value ? "on" : "off"),
  read: (text) => (["on", "off"].includes(text) ? text === "on" : undefined),
};

/** @type {Format} */
export const SETUP = {
  write: ({ model, patch_size }) => `${encodeURIComponent(model)}*${patch_size}`,
  read: (text) => ({
    model: decodeURIComponent(text.slice(0, text.lastIndexOf("*"))),
    patch_size: Number(text.slice(text.lastIndexOf("*") + 1)),
  }),
};

/** @type {Format} Commas separate the items of a list, so a comma in a class's name is written as a line break. */
export const PHRASE = { write: (phrase) => phrase.replaceAll(",", "\n"), read: (text) => text.replaceAll("\n", ",") };

/** @param {Format} format @returns {Format} */
export const listOf = (format) => ({
  write: (list) => list.map(format.write).join(),
  read: (text) => text.split(",").map(format.read),
});

/** Returns the format of a list of indices whose order does not matter. @param {Format} format @returns {Format} */
export const setOf = (format) => ({
  write: listOf(format).write,
  read: (text) => inOrder(/** @type {number[]} */ (listOf(format).read(text))),
});
