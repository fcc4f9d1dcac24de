// Underlines the glossary's terms in a sentence, and shows a term's definition on pointing, a tap or the keyboard's focus.
// A term is an inline span and not a button, so that a browser translates the sentence around it as a whole.
import { isolateNames } from "./bidi.js";
import { clamp, element, setText } from "./dom.js";
import { definitionOf, splitAtTerms } from "./glossary.js";

const MARGIN = 8; // The definition keeps this many pixels from the edges of the screen.

/** @type {{ word: HTMLElement, box: HTMLElement, listening: AbortController } | null} */
let shown = null;

/**
 * Returns the children for an element that shows this text, with each term explained where it first appears.
 * @param {string} text
 * @param {Set<string>} [explained] Give the same set to all sentences of a passage, so that each term is marked once.
 */
export function withTerms(text, explained = new Set()) {
  return splitAtTerms(isolateNames(text), explained).map((piece) =>
    typeof piece === "string" ? piece : termElement(piece.text, piece.term.definition),
  );
}

/**
 * Works like `setText`, and explains the text's terms.
 * @param {Element} node @param {string} text
 * @param {string[]} [known] The names of the terms that the screen explains elsewhere.
 */
export function setTextWithTerms(node, text, known = []) {
  setText(node, text, () => withTerms(text, new Set(known)));
}

/** Returns a label that shows the definition of a term, which it does not spell out. @param {string} label @param {string} term */
export const explainedAs = (label, term) => termElement(label, definitionOf(term));

/** Explains the terms in each element of a page's own markup that has the attribute `data-terms`. @param {Element} root */
export function markTermsIn(root) {
  const explained = new Set();
  for (const node of root.querySelectorAll("[data-terms]"))
    node.replaceChildren(...withTerms(node.textContent, node.matches("p") ? explained : new Set()));
}

/** Returns underlined words that show this definition. @param {string} text @param {string} definition */
export function termElement(text, definition) {
  const word = element("span", { class: "term", tabindex: 0, "data-definition": definition }, text);
  word.setAttribute("aria-description", definition);
  return word;
}

/**
 * Makes the terms inside `root` show their definitions. It listens on the root, because a browser's translation may
 * replace the terms' own elements with copies.
 * @param {HTMLElement} root
 */
export function explainTermsIn(root) {
  /** @param {string} type @param {(word: HTMLElement, event: any) => unknown} handler */
  const onTerm = (type, handler) =>
    root.addEventListener(type, (event) => {
      const word = event.target instanceof Element && event.target.closest(".term");
      if (word instanceof HTMLElement) handler(word, event);
    });
  let isTapToClose = false;
  onTerm("pointerover", (word, { pointerType }) => pointerType === "mouse" && show(word));
  onTerm("focusin", (word) => word.matches(":focus-visible") && show(word));
  onTerm("focusout", (word) => shown?.word === word && !shown.box.matches(":hover") && hide());
  onTerm("pointerdown", (word, { pointerType }) => {
    isTapToClose = pointerType !== "mouse" && shown?.word === word;
  });
  onTerm("click", (word, event) => {
    event.preventDefault(); // A term in a label must not press the label's control.
    if (isTapToClose) hide();
    else show(word);
  });
  onTerm("keydown", (word, event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (shown?.word === word) hide();
    else show(word);
  });
}

/** @param {HTMLElement} word */
function show(word) {
  if (shown?.word === word) return;
  hide();
  const box = element("div", { class: "definition", role: "tooltip" }, word.dataset.definition);
  word.closest("dialog, .vd")?.append(box);
  shown = { word, box, listening: new AbortController() };

  const options = { capture: true, signal: shown.listening.signal };
  /** @param {Event} event */
  const isOutside = ({ target }) => !(target instanceof Node && (word.contains(target) || box.contains(target)));
  const hasKeyboardFocus = () => word.matches(":focus-visible");
  addEventListener("pointerdown", (event) => isOutside(event) && hide(), options);
  addEventListener(
    "pointerover",
    (event) => event.pointerType === "mouse" && isOutside(event) && !hasKeyboardFocus() && hide(),
    options,
  );
  addEventListener("keydown", closeOnEscape, options);
  follow(word, box);
}

/** This Escape closes only the definition, and not the talk or the dialog around it. @param {KeyboardEvent} event */
function closeOnEscape(event) {
  if (event.key !== "Escape") return;
  event.preventDefault();
  event.stopPropagation();
  hide();
}

/**
 * Keeps the box under its word, or above it if there is no room, while the page scrolls or changes. The box goes when
 * the word does.
 * @param {HTMLElement} word @param {HTMLElement} box
 */
function follow(word, box) {
  if (shown?.box !== box) return;
  const { left, top, bottom, width } = word.getBoundingClientRect();
  if (!width) return hide();
  const hasRoomBelow = bottom + box.offsetHeight + MARGIN <= innerHeight;
  box.style.left = `${clamp(left, MARGIN, document.documentElement.clientWidth - box.offsetWidth - MARGIN)}px`;
  box.style.top = `${hasRoomBelow ? bottom : Math.max(MARGIN, top - box.offsetHeight)}px`;
  requestAnimationFrame(() => follow(word, box));
}

function hide() {
  shown?.listening.abort();
  shown?.box.remove();
  shown = null;
}
