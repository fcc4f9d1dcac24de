// Runs the Fine button. Once the plain map is on the screen, ever sharper maps take its place.
import { followScene } from "../core/follow-scene.js";
import { replies } from "../core/questions.js";
import { mergeReplies } from "../core/reply-stream.js";
import { canBeFine, fineRequest, isFine } from "../core/requests.js";
import { press, setAttribute } from "../viewer/dom.js";
import { decodeMaps } from "../viewer/maps.js";

/** @import { Decoded } from "../viewer/maps.js" */
/** @import { EncodedMaps, SharpenReply } from "../wire.js" */

/**
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {() => boolean} isPlainMapShown
 * @param {(maps: Decoded | null) => void} onChange
 * @returns {() => void} The function to call when the plain map has appeared or disappeared.
 */
export function fineMaps(store, { fine: control, stage }, isPlainMapShown, onChange) {
  control.onclick = () => store.go({ view: { fine: !store.scene.view.fine } });

  /** @type {EncodedMaps | undefined} */
  let shown;
  const request = () =>
    store.scene.tab === "explore" && isFine(store) && isPlainMapShown() ? fineRequest(store) : null;

  return followScene(store, {
    request,
    delay: 50, // This lets the plain map be painted first.
    /** @returns {Promise<SharpenReply>} */
    load: (wanted, signal, publish) => mergeReplies(replies(store, "sharpen", wanted, signal), publish),
    draw({ answer, isBusy }) {
      control.disabled = !canBeFine(store);
      press(control, isFine(store));
      // The stage is marked as busy too, because the presenter view hides the button.
      for (const part of [control, stage]) setAttribute(part, "aria-busy", String(isBusy));
      control.style.setProperty("--done", `${100 * (answer?.done ?? 0)}%`);
      if (answer?.fine === shown) return;
      shown = answer?.fine;
      onChange(shown ? decodeMaps(shown) : null);
    },
  }).update;
}
