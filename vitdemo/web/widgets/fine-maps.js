// The Fine button. Once the plain map is on screen, sharper and sharper ones take its place.
import { follow, replies } from "../core/questions.js";
import { canBeFine, fineRequest, isFine } from "../core/requests.js";
import { brokenOff } from "../core/transport.js";
import { press, setAttribute } from "../viewer/dom.js";
import { decodeMaps } from "../viewer/maps.js";

/** @typedef {{ done: number, maps: import("../viewer/maps.js").Decoded | null }} SoFar */

/**
 * @param {import("../scene/store.js").Store} store
 * @param {Record<string, any>} page
 * @param {() => boolean} isPlainMapShown
 * @param {(maps: SoFar["maps"]) => void} onChange
 * @returns {() => void} To be called when the plain map has come or gone.
 */
export function fineMaps(store, { fine: control, stage }, isPlainMapShown, onChange) {
  control.onclick = () => store.go({ view: { fine: !store.scene.view.fine } });

  const request = () =>
    store.scene.tab === "explore" && isFine(store) && isPlainMapShown() ? fineRequest(store) : null;

  return follow(store, {
    request,
    delay: 50, // the plain map is painted first
    /** @returns {Promise<SoFar>} */
    async load(wanted, signal, publish) {
      /** @type {SoFar} */
      let soFar = { done: 0, maps: null };
      for await (const { done, fine } of replies(store, "sharpen", wanted, signal)) {
        soFar = { done, maps: fine ? decodeMaps(fine) : soFar.maps };
        publish(soFar);
      }
      if (soFar.done < 1) throw brokenOff();
      return soFar;
    },
    draw({ answer, isBusy }) {
      control.disabled = !canBeFine(store);
      press(control, isFine(store));
      for (const part of [control, stage]) setAttribute(part, "aria-busy", String(isBusy)); // a presenter has no button
      control.style.setProperty("--done", `${100 * (answer?.done ?? 0)}%`);
      onChange(answer?.maps ?? null);
    },
  }).update;
}
