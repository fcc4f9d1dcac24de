// Fills an Export menu, whose buttons save the scene as a file, as it was at the click.
import { dismiss, report, showProgress } from "../core/notices.js";
import { ask } from "../core/questions.js";
import { isOwn, stepNumber } from "../scene/scene.js";
import { button, bytes, closesOutside, download } from "../viewer/dom.js";

/** @import { PictureQuestion, RequestTo, SceneRequest } from "../core/message-types.js" */

export const SLIDES = { png: "PNG figure", svg: "SVG figure", pdf: "PDF figure" };
export const ALL_FORMATS = { ...SLIDES, gif: "GIF through the layers", html: "Interactive HTML" };

/**
 * @template {Extract<PictureQuestion, `export${string}`>} Q
 * @param {import("../scene/store.js").Store} store
 * @param {HTMLDetailsElement} menu
 * @param {Q} question
 * @param {Record<string, string>} formats
 * @param {() => SceneRequest<Q>} request
 */
export function exportMenu(store, menu, question, formats, request) {
  /** @param {string} format */
  async function save(format) {
    const { picture, view, tab, inside, panel } = store.scene;
    const what = { explore: view.kind, inside: `step-${stepNumber(inside)}` }[tab] ?? (panel === "sweep" ? panel : tab);
    const subject = {};
    menu.open = false;
    showProgress(subject, `Making the ${format.toUpperCase()}…`);
    try {
      /** @type {Pick<RequestTo<Q>, "export">} */
      const chosen = { export: format };
      const { file } = await ask(store, question, { ...request(), ...chosen });
      download(new Blob([bytes(file)]), `vitdemo-${isOwn(picture) ? "picture" : picture}-${what}.${format}`);
    } catch (error) {
      report(error);
    }
    dismiss(subject);
  }

  menu.lastElementChild?.append(...Object.entries(formats).map(([format, label]) => button(label, () => save(format))));
  closesOutside(menu);
}
