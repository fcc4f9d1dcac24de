// Makes a search box that finds any of a model's classes by name, to choose it for a class map.
import { followScene } from "../core/follow-scene.js";
import { ask } from "../core/questions.js";
import { searchRequest } from "../core/requests.js";
import { directionOf } from "../viewer/bidi.js";
import { button, element } from "../viewer/dom.js";

/** @import { FoundClass } from "../wire.js" */

/**
 * @param {import("../scene/store.js").Store} store
 * @param {object} options
 * @param {string} options.label
 * @param {string} options.placeholder
 * @param {(index: number) => void} options.onChoose
 * @param {() => number | null} [options.except] If it is given, a click lists the most probable classes except this
 *   one.
 */
export function classSearch(store, { label, placeholder, onChoose, except }) {
  const input = element("input", { type: "search", dir: "auto", maxlength: 200, placeholder, "aria-label": label });
  const list = element("div", { class: "found", hidden: true });
  const box = element("div", { class: "search" }, input, list);
  /** @type {FoundClass[] | null} */
  let listed = null;
  let isEnterPending = false;
  let isOpen = false;

  function close() {
    input.value = "";
    isOpen = false;
    isEnterPending = false;
    update();
  }

  /** @param {FoundClass} row */
  function choose({ index }) {
    close();
    onChoose(index);
    /** @type {HTMLElement | null} */ (box.closest(".page"))?.focus({ preventScroll: true });
  }

  /** @param {FoundClass[] | null} found */
  function show(found) {
    list.hidden = !found;
    if (found && found !== listed) {
      const rows = found
        .filter(({ index }) => index !== except?.())
        .map((row) =>
          button([element("span", { dir: directionOf(row.label) }, row.label), row.text], () => choose(row)),
        );
      list.replaceChildren(...(rows.length ? rows : [element("p", { class: "quiet" }, "No class has that name.")]));
      list.scrollIntoView({ block: "nearest" });
    }
    listed = found;
    if (!found || !isEnterPending) return;
    isEnterPending = false;
    const isNamed = found[0]?.label.toLowerCase() === input.value.trim().toLowerCase();
    if (found.length === 1 || isNamed) choose(found[0]);
  }

  const { update } = followScene(store, {
    request() {
      const search = input.value.trim();
      return (search || isOpen) && store.scene.tab === "explore" ? searchRequest(store, search) : null;
    },
    /** @returns {Promise<FoundClass[]>} */
    load: async (request, signal) => (await ask(store, "search", request, signal)).classes,
    draw: ({ answer }) => show(answer),
  });

  input.onclick = () => {
    isOpen = Boolean(except);
    update();
  };
  input.oninput = () => {
    isEnterPending = false;
    update();
  };
  box.onkeydown = (event) => {
    const { key, target } = event;
    if (key === "Enter" && target === input) {
      isEnterPending = true;
      update();
    } else if (key === "Escape") {
      input.focus();
      close();
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      event.preventDefault();
      const stops = [input, ...list.querySelectorAll("button")];
      stops[stops.indexOf(/** @type {HTMLButtonElement} */ (target)) + (key === "ArrowDown" ? 1 : -1)]?.focus();
    }
    event.stopPropagation(); // Typing here must not trigger the page's keyboard shortcuts.
  };
  document.addEventListener("pointerdown", ({ target }) => {
    if ((input.value || isOpen) && !box.contains(/** @type {Node} */ (target))) close();
  });
  return box;
}
