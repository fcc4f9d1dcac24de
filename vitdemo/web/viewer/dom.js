// Holds small helpers that build and update elements, decode base 64 and format numbers.
// Text always goes into the page as text, never as markup.
import { isolateNames } from "./bidi.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Child | Child[] | Child[][]} Children */
/** @typedef {Record<string, any>} Attributes An attribute whose name begins with "on" is an event listener. */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Children[]} children
 */
function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value === true) node.setAttribute(key, "");
    else if (value !== false && value !== null && value !== undefined) node.setAttribute(key, value);
  }
  for (const child of children.flat(2)) {
    if (child) node.append(typeof child === "string" ? isolateNames(child) : child);
  }
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Children[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Children} label @param {(event: MouseEvent) => unknown} onclick @param {Attributes} attributes */
export function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * Returns the elements under `root`, by their data-part names.
 * @param {Element} root
 * @returns {Record<string, any>}
 */
export function parts(root) {
  return Object.fromEntries(
    [...root.querySelectorAll("[data-part]")].map((node) => [node.getAttribute("data-part"), node]),
  );
}

/** @param {HTMLCanvasElement} canvas @param {CanvasRenderingContext2DSettings} [settings] */
export function context2d(canvas, settings) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", settings));
}

/** @param {string} base64 @returns {Uint8Array<ArrayBuffer>} */
export function bytes(base64) {
  const { fromBase64 } = /** @type {any} */ (Uint8Array); // It is ten times as fast, where a browser has it.
  if (fromBase64) return fromBase64(base64);
  const text = atob(base64);
  const array = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) array[i] = text.charCodeAt(i);
  return array;
}

/** @param {string} base64 */
export const bitmap = (base64) => createImageBitmap(new Blob([bytes(base64)]));

/** @param {number} fraction */
export const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

/** Writes a probability by the rule of `probability_text` in text.py: never as 0.0% or 100.0%. @param {number} probability */
export function probabilityText(probability) {
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : percent(probability);
}

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Element} node @param {unknown} isPressed */
export function press(node, isPressed) {
  setAttribute(node, "aria-pressed", String(Boolean(isPressed)));
}

/**
 * The text last written to each element. A browser's translation may have changed the element since.
 * @type {WeakMap<Element, string>}
 */
const written = new WeakMap();

/**
 * Sets an element's text if it has changed. Writing the same text again would lay the page out again, and undo a
 * translation.
 * @param {Element} node @param {string} text
 * @param {(text: string) => (Node | string)[]} [toChildren] It turns the text into elements, if it is not to be plain.
 */
export function setText(node, text, toChildren) {
  if (written.get(node) === text) return;
  written.set(node, text);
  if (toChildren) node.replaceChildren(...toChildren(text));
  else node.textContent = isolateNames(text);
}

/** @param {Element} node @param {string} name @param {string} value */
export function setAttribute(node, name, value) {
  if (node.getAttribute(name) !== value) node.setAttribute(name, value);
}

/** @param {Blob} blob @param {string} name */
export function download(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Makes an open menu close on Escape, and on a click anywhere else. @param {HTMLDetailsElement} menu */
export function closesOutside(menu) {
  menu.onkeydown = ({ key }) => {
    if (key === "Escape") menu.open = false;
  };
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(menu)) menu.open = false;
  });
}
