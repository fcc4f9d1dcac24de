// Runs the Gradio component `vitdemo.Viewer` in the browser. Its Python half is app/viewer.py.
import { bitmap, button, element } from "./dom.js";
import { errorFrom, unreachable } from "./errors.js";
import { Maps } from "./maps.js";
import { Standalone } from "./standalone.js";

/** @import { MapRequest, ViewerCall, ViewerValue } from "../wire.js" */

/**
 * What Gradio gives a component's script. A server function that fails resolves to undefined.
 * @typedef {object} Gradio
 * @property {HTMLElement} element
 * @property {Record<string, (argument: unknown) => Promise<any>>} server
 * @property {Record<string, any>} props
 * @property {(prop: string, onChange: () => void) => void} watch
 * @property {(event: string, data: unknown) => void} trigger
 */

/** @typedef {import("./standalone.js").SelfContained & Pick<ViewerValue, "name" | "has_rollout">} Value */

/** @param {Gradio} gradio */
export function start({ element: host, server, props, watch, trigger }) {
  const root = /** @type {HTMLElement} */ (host.querySelector(".viewer"));
  const empty = element("p", { class: "vd no-explanation" }, "There is no explanation yet.");
  const back = button("", () => chooseClass(null), { hidden: true });
  host.append(empty);

  /** @type {Standalone | null} */
  let standalone = null;
  /** @type {Value | null} */
  let value = null;
  let requests = 0; // It counts new values and clicks on classes, so that an outdated reply can be dropped.

  /**
   * Returns the server's reply. If that is an error, this shows it in the note and throws it.
   * @param {string} name @param {ViewerCall["question"]} question @param {MapRequest["view"]} view
   */
  async function ask(name, question, view) {
    /** @type {ViewerCall} */
    const call = { question, scene: { picture: name, model: "", view } };
    const reply = await server.ask(JSON.stringify(call));
    if (reply && !reply.error) return reply;
    const error = reply ? errorFrom(reply) : unreachable();
    if (standalone && name === value?.name) standalone.note.textContent = error.message;
    throw error;
  }

  /** @param {string} name @param {import("./maps.js").Result} result @param {MapRequest["view"]} view */
  function mapsOf(name, result, view) {
    return new Maps(result, (question, wanted) => ask(name, question, { ...view, fine: false, ...wanted }));
  }

  function report() {
    const result = standalone?.viewer.shown?.maps.result;
    const chosen = result?.classes.find(({ index }) => index === result.target);
    const patch = standalone?.look.patch ?? null;
    trigger("select", { index: patch, value: { patch, class: chosen?.index ?? null, label: chosen?.label ?? null } });
  }

  /** @param {number | null} target */
  async function chooseClass(target) {
    const shown = standalone?.viewer.shown;
    if (!standalone || !value || !shown) return;
    requests += 1;
    const request = requests;
    const opensOnClassMap = value.result.target !== null;
    const keepsKind = opensOnClassMap === (target !== null);
    const usual = { kind: target === null ? "rollout" : "class", sinks: value.view.sinks };
    const view = { ...(keepsKind ? value.view : usual), target, against: null, fine: false };
    root.setAttribute("aria-busy", "true");
    // A cached example brings the maps of its classes, since the server may have restarted since it was made.
    const { name, has_rollout, of_classes: ofClasses } = value;
    const isFirstMap = ofClasses && target === value.result.target;
    const cached = isFirstMap ? value.result : target !== null && ofClasses?.[target];
    const result = cached || (await ask(name, "show", view).catch(() => null));
    const maps = result && (await mapsOf(name, result, view).decodePartner());
    if (request !== requests) return;
    root.setAttribute("aria-busy", "false");
    if (!maps) return;
    standalone.show({ maps, picture: shown.picture });
    back.hidden = target === null || !has_rollout;
    report();
  }

  async function showValue() {
    if (value && props.value?.name === value.name) return;
    requests += 1;
    const request = requests;
    /** @type {Value | null} This is a copy, because Gradio's value is a proxy that is slow to read. */
    const fresh = props.value ? JSON.parse(JSON.stringify(props.value)) : null;
    value = null;
    const picture = fresh && (await bitmap(fresh.picture));
    const maps = fresh && (await mapsOf(fresh.name, fresh.result, fresh.view).decodePartner());
    if (request !== requests) return;
    value = fresh;
    root.hidden = !fresh;
    empty.hidden = Boolean(fresh);
    if (!fresh || !picture || !maps) return;
    if (!standalone) {
      standalone = new Standalone(root, fresh, { isWholePage: false, onPatch: report, onClass: chooseClass });
      standalone.answers.append(back);
    }
    standalone.look = fresh.view;
    standalone.show({ maps, picture });
    const family = fresh.result.target === null ? fresh.result.heading : "Rollout";
    back.textContent = `Back to ${family.toLowerCase().replace("rollout", "the rollout")}`;
    back.hidden = fresh.result.target === null || !fresh.has_rollout;
    root.setAttribute("aria-busy", "false");
  }

  watch("value", showValue);
  showValue();
}
