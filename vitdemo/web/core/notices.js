// Shows messages at the edge of the page. Each has a subject, and replaces the previous message on that subject.
import { button, element, setText } from "../viewer/dom.js";

const ERROR_MILLISECONDS = 20_000;
const NOTE_MILLISECONDS = 8000;

export const noticeBox = element("div", { class: "notices", role: "status" });
/** @type {Map<unknown, HTMLElement>} */
const shown = new Map();

/** @param {unknown} subject */
export function dismiss(subject) {
  shown.get(subject)?.remove();
  shown.delete(subject);
  hideRepeats();
}

/**
 * Shows a progress bar, which stays until it is dismissed.
 * @param {unknown} subject @param {string} text @param {number} [fraction]
 */
export function showProgress(subject, text, fraction) {
  const notice =
    shown.get(subject) ?? add(subject, element("div", { class: "notice" }, element("span"), element("progress")));
  const [words, bar] = notice.children;
  setText(words, text);
  if (fraction === undefined) bar.removeAttribute("value");
  else bar.setAttribute("value", String(fraction));
  hideRepeats();
}

/** @param {string} text @param {unknown} subject */
export function showError(text, subject = "error") {
  showForAWhile(text, subject, "notice error", ERROR_MILLISECONDS);
}

/** Shows a message that is not an error. @param {string} text @param {unknown} subject */
export function showNote(text, subject) {
  showForAWhile(text, subject, "notice", NOTE_MILLISECONDS);
}

/** @param {string} text @param {unknown} subject @param {string} classes @param {number} milliseconds */
function showForAWhile(text, subject, classes, milliseconds) {
  const close = button("✕", () => dismiss(subject), { "aria-label": "Close this message" });
  const notice = add(subject, element("div", { class: classes }, element("span", {}, text), close));
  setTimeout(() => {
    if (shown.get(subject) === notice) dismiss(subject);
  }, milliseconds);
}

/** Shows the message of a caught error. @param {unknown} error */
export const report = (error) => showError(/** @type {Error} */ (error).message);

/** @param {unknown} subject @param {HTMLElement} notice */
function add(subject, notice) {
  dismiss(subject);
  shown.set(subject, notice);
  noticeBox.append(notice);
  return notice;
}

/** Hides duplicate messages, which appear when several requests wait for the same thing. */
function hideRepeats() {
  const said = new Set();
  for (const notice of shown.values()) {
    notice.hidden = said.has(notice.textContent);
    said.add(notice.textContent);
  }
}
