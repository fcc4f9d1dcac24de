// Makes the box in which a visitor types the classes of a model that reads text.
import { dismiss, showError } from "../core/notices.js";
import { fitPhraseLimits, phrasesOf, showsPhrases, tidyPhrases } from "../scene/typed-classes.js";
import { same } from "../scene/values.js";
import { element } from "../viewer/dom.js";

const PAUSE = 200; // Phrases are sent this many milliseconds after a key, or at once after a comma or Enter.

/** @param {import("../scene/store.js").Store} store */
export function phraseBox(store) {
  const placeholder = "a person waving, a red mug";
  const box = element("textarea", {
    class: "phrases",
    rows: 2,
    dir: "auto",
    placeholder,
    "aria-label": "Classes, with commas between them",
  });
  const separator = new RegExp(`[${store.setup.phrase_separators}]`);
  const typed = () => tidyPhrases(box.value.split(separator));
  let timer = 0;
  /** @type {string[]} The scene's phrases when the box was last in step with it. */
  let shown = [];

  function send() {
    clearTimeout(timer);
    const phrases = typed();
    const { count, letters } = store.catalogue.phrase_limits;
    if (!fitPhraseLimits(phrases, store.catalogue)) {
      showError(`Type up to ${count} phrases of up to ${letters} letters, with commas between them.`, box);
    } else if (phrases.length && !same(phrases, shown)) {
      dismiss(box);
      dismiss("error");
      shown = phrases;
      store.go({ phrases });
    }
  }

  box.oninput = () => {
    clearTimeout(timer);
    timer = window.setTimeout(send, separator.test(box.value.slice(-1)) ? 0 : PAUSE);
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    send();
  };
  box.onblur = () => {
    if (typed().length) return;
    shown = [];
    store.go({ phrases: null }); // An empty box brings back the picture's default phrases.
    follow();
  };

  function follow() {
    box.hidden = !showsPhrases(store.scene, store.catalogue);
    const phrases = phrasesOf(store.scene, store.catalogue);
    if (same(phrases, shown)) return;
    clearTimeout(timer);
    shown = phrases;
    box.value = phrases.join(", ");
  }

  store.subscribe(follow);
  return box;
}
