// Finds the glossary's terms in a text. The terms come from vitdemo/glossary.toml, with the page's setup.

/** @import { Term } from "../wire.js" */

/** @type {{ term: Term, pattern: RegExp, context: RegExp | null }[]} */
let entries = [];

/**
 * Returns a pattern for any of these whole words, also with a plural s. A letter of another script may touch the word,
 * because Chinese has no spaces, and Arabic and Hebrew join their articles to it.
 * @param {string[]} words
 */
function anyOf(words) {
  const longestFirst = [...words].sort((one, other) => other.length - one.length);
  const choices = longestFirst.map((word) => word.replace(/[[\]().*+?^$|\\{}]/g, "\\$&")).join("|");
  return new RegExp(`(?<![\\p{sc=Latin}\\d]-?)(?:${choices})s?(?![\\p{sc=Latin}\\d-])`, "giu");
}

/** @param {Term[]} terms */
export function setGlossary(terms) {
  entries = terms.map((term) => ({
    term,
    pattern: anyOf([term.name, ...term.also]),
    context: term.only_with.length ? anyOf(term.only_with) : null,
  }));
}

/** @param {string} name */
export const definitionOf = (name) => entries.find(({ term }) => term.name === name)?.term.definition ?? "";

/**
 * Cuts a text into plain pieces and the first appearances of terms. "Class token" is one term, and hides "token".
 * @param {string} text
 * @param {Set<string>} explained The names of the terms that the passage has had already. New ones are added to it.
 * @returns {(string | { text: string, term: Term })[]}
 */
export function splitAtTerms(text, explained) {
  // Quotation marks hold names, such as a class called “kitchen sink”, and a name is never a term.
  const prose = text.replace(/“[^”]*”/g, (name) => " ".repeat(name.length));
  const matches = entries
    .filter(({ context }) => !context || text.search(context) >= 0)
    .flatMap(({ term, pattern }) =>
      [...prose.matchAll(pattern)].map(({ index, 0: word }) => ({ term, start: index, end: index + word.length })),
    )
    .sort((one, other) => one.start - other.start || other.end - one.end);

  const pieces = [];
  let copiedTo = 0;
  let matchedTo = 0;
  for (const { term, start, end } of matches) {
    if (start < matchedTo) continue;
    matchedTo = end;
    if (explained.has(term.name)) continue;
    explained.add(term.name);
    pieces.push(text.slice(copiedTo, start), { text: text.slice(start, end), term });
    copiedTo = end;
  }
  return [...pieces, text.slice(copiedTo)].filter((piece) => piece !== "");
}
