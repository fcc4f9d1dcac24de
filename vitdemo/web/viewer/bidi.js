// Keeps users' text in order when it runs from right to left. vitdemo/figures/bidi.py does the same for exported figures.

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/**
 * Returns the direction in which most of a text's words are written, for its `dir` attribute. The browser's own "auto"
 * goes by the first letter, which is wrong for a Persian sentence that begins with "ViT".
 * @param {string} text
 */
export function directionOf(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const rightToLeft = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return rightToLeft > 0 && 2 * rightToLeft >= words.length ? "rtl" : "ltr";
}

/** Gives a name that has right-to-left letters its own direction, whatever text surrounds it. @param {string} name */
export function isolated(name) {
  if (!RIGHT_TO_LEFT.test(name)) return name;
  return `${directionOf(name) === "rtl" ? "\u2067" : "\u2066"}${name}\u2069`;
}

/**
 * Isolates each name in quotation marks that has right-to-left letters. Otherwise the browser would reorder the name's
 * digits and punctuation together with those of the sentence around it.
 * @param {string} text
 */
export function isolateNames(text) {
  if (!RIGHT_TO_LEFT.test(text)) return text;
  return text.replace(/“([^“”\u2066-\u2069]*)”/g, (_, name) => `“${isolated(name)}”`);
}

/** Ends a right-to-left name with an invisible mark, so that a number after it stays after it. @param {string} name */
export const endingLeftToRight = (name) => (RIGHT_TO_LEFT.test(name) ? `${name}\u200e` : name);
