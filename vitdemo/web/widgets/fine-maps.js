// The Fine button. Once the plain map is on screen, sharper and sharper ones take its place.
import { followScene } from "../core/follow-scene.js";
import { replies } from "../core/questions.js";
import { mergeReplies } from "../core/reply-stream.js";
import { canBeFine, fineRequest, isFine } from "../core/requests.js";
import { press, setAttribute } from "../viewer/dom.js";
import { decodeMaps } from "../viewer/maps.js";

/** @import { Decoded, Encoded } from "../viewer/maps.js" */

/**
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {() => boolean} isPlainMapShown
 * @param {(maps: Decoded | null) => void} onChange
 * @returns {() => void} To be called when the plain map has come or gone.
 */
export function fineMaps(store, { fine: control, stage }, isPlainMapShown, onChange) {
  control.onclick = () => store.go({ view: { fine: !store.scene.view.fine } });

  /** @type {Encoded | undefined} */
  let shown;
  const request = () =>
    store.scene.tab === "explore" && isFine(store) && isPlainMapShown() ? fineRequest(store) : null;

  return followScene(store, {
    request,
    delay: 50, // the plain map is painted first
    /** @returns {Promise<{ done: number, fine?: Encoded }>} */
    load: (wanted, signal, publish) => mergeReplies(replies(store, "sharpen", wanted, signal), publish),
    draw({ answer, isBusy }) {
      control.disabled = !canBeFine(store);
      press(control, isFine(store));
      for (const part of [control, stage]) setAttribute(part, "aria-busy", String(isBusy)); // a presenter has no button
      control.style.setProperty("--done", `${100 * (answer?.done ?? 0)}%`);
      if (answer?.fine === shown) return;
      shown = answer?.fine;
      onChange(shown ? decodeMaps(shown) : null);
    },
  }).update;
}
