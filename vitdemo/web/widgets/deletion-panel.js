// Shows the deletion curves of the scene's map. Pointing along them shows the picture with those patches erased.
import { followScene } from "../core/follow-scene.js";
import { replies } from "../core/questions.js";
import { mergeReplies } from "../core/reply-stream.js";
import { deletionRequest } from "../core/requests.js";
import { givesValues, isClassMap, shownKind } from "../scene/catalogue.js";
import { element, setAttribute, setText } from "../viewer/dom.js";
import { Chart } from "./chart.js";
import { numberText } from "./scales.js";

/** @import { DeletionReply } from "../wire.js" */

const ORDERS = { most: "brightest first", least: "darkest first", random: "at random" };

/**
 * @param {import("../scene/store.js").Store} store
 * @param {HTMLElement} panel
 * @param {import("../viewer/viewer.js").Viewer} viewer
 */
export function deletionPanel(store, panel, viewer) {
  /** @type {DeletionReply | null} */
  let curves = null;
  /** @type {number | null} The point along the curves that is pointed at. */
  let step = null;
  let sceneOfStep = store.scene;
  const chart = new Chart({ onPoint: (x) => point(x === null ? null : Math.round(x / 10)) });
  const verdict = element("p", { class: "quiet" });
  const slider = element("input", { type: "range", min: 0, max: 9, value: 0, "aria-label": "Share of patches erased" });
  const options = Object.entries(ORDERS).map(([value, text]) => element("option", { value }, text));
  const order = element("select", { "aria-label": "Order of erasing", onchange: () => point(step) }, options);
  slider.oninput = () => point(Number(slider.value));
  slider.onblur = ({ relatedTarget }) => {
    if (relatedTarget !== order) point(null);
  };
  panel.append(chart.element, element("div", { class: "row" }, "Erase", order, slider), verdict);

  /** @param {number | null} at */
  function point(at) {
    step = curves ? at : null;
    sceneOfStep = store.scene;
    const { axis, factor } = answerAxis(curves);
    slider.value = String(step ?? 0);
    viewer.preview(curves && step ? curves.orders[order.value].slice(0, curves.counts[step]) : null);
    chart.draw({
      x: { label: "patches erased", high: 90, marks: [0, 30, 60, 90], unit: "%" },
      y: axis,
      series: Object.entries(ORDERS).map(([key, name]) => ({
        name,
        style: key === "random" ? "dashed" : "line",
        points: curves?.values[key].map((value, i) => [10 * i, factor * value]) ?? [],
      })),
      cursor: step === null ? null : 10 * step,
      labelled: step === null ? null : [order.selectedIndex, step],
    });
  }

  followScene(store, {
    request: () => (store.scene.panel === "test" ? deletionRequest(store) : null),
    delay: 200,
    /** @returns {Promise<DeletionReply>} */
    load: (wanted, signal, publish) => mergeReplies(replies(store, "deletion", wanted, signal), publish),
    draw({ answer, isBusy }) {
      setAttribute(panel, "aria-busy", String(isBusy));
      setText(verdict, verdictOn(answer, isBusy, isClassMap(shownKind(store))));
      const isStepOutdated = step !== null && sceneOfStep !== store.scene; // A tap lasts until the scene changes.
      if (answer === curves && !isStepOutdated) return;
      curves = answer;
      point(isStepOutdated ? null : step);
    },
  });
  point(null);
}

/**
 * Returns the y axis, and the factor from the curves' values to its unit. A regressor's axis need not start at zero.
 * @param {DeletionReply | null} curves
 */
function answerAxis(curves) {
  const values = Object.values(curves?.values ?? {}).flat();
  if (curves && givesValues(curves)) {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = 0.05 * (high - low || Math.abs(high) || 1);
    return { axis: { label: "", low: low - margin, high: high + margin }, factor: 1 };
  }
  const high = axisEnd(100 * Math.max(0, ...values));
  return { axis: { label: "", high, marks: [0, high / 2, high], unit: "%" }, factor: 100 };
}

/**
 * Returns a round number at which to end the axis, so that the curves of an unlikely class fill the chart too.
 * @param {number} highest In percent.
 */
function axisEnd(highest) {
  if (!highest) return 100;
  const power = Math.floor(Math.log10(highest));
  const ends = [1, 2, 5, 10].map((multiple) => Number(`${multiple}e${power}`));
  return Math.min(100, ends.find((end) => end >= highest) ?? 100);
}

/** @param {DeletionReply | null} curves @param {boolean} isBusy @param {boolean} isOfAClassMap */
function verdictOn(curves, isBusy, isOfAClassMap) {
  if (!curves) return "Erasing patches and asking the model again…";
  // Attention says which patches matter to a value, but not whether they raise or lower it.
  if (givesValues(curves) && !isOfAClassMap) {
    return `If the map is right, erasing the brightest patches first changes “${curves.label}” fastest.`;
  }
  const expectation = `If the map is right, erasing the brightest patches first lowers “${curves.label}” fastest.`;
  return isBusy
    ? expectation
    : `${expectation} The gap between the solid curves is ${numberText(curves.gap, "", 2)}, and a random map gets 0.`;
}
