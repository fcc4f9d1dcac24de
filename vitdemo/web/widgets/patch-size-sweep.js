// Shows the dialog that charts confidence and cost at every patch size, and fills it in as they are measured.
import { followScene } from "../core/follow-scene.js";
import { replies } from "../core/questions.js";
import { mergeReplies } from "../core/reply-stream.js";
import { sweepRequest } from "../core/requests.js";
import { setAttribute, setText } from "../viewer/dom.js";
import { exportMenu, SLIDES } from "./export-menu.js";
import { Figure, NO_FOCUS } from "./figures.js";

/** @import { SweepReply } from "../wire.js" */

/** @param {import("../scene/store.js").Store} store @param {Record<string, any>} page */
export function sweepDialog(store, { sweep: dialog, sweepTitle, sweepCharts, sweepExports }) {
  const figure = new Figure("column", {});
  sweepCharts.append(figure.element);
  exportMenu(store, sweepExports, "export_sweep", SLIDES, () => sweepRequest(store));
  dialog.onclose = () => {
    if (store.scene.panel === "sweep" && !dialog.open) store.go({ panel: null });
  };

  followScene(store, {
    request: () => (store.scene.panel === "sweep" ? sweepRequest(store) : null),
    /** @returns {Promise<SweepReply>} */
    load: (request, signal, publish) => mergeReplies(replies(store, "sweep", request, signal), publish),
    draw({ answer, isBusy }) {
      const isOpen = store.scene.panel === "sweep";
      setAttribute(dialog, "aria-busy", String(isBusy));
      // A modal dialog would block a clicker.
      if (isOpen && !dialog.open) dialog[store.scene.presenting ? "show" : "showModal"]();
      if (!isOpen && dialog.open) dialog.close();
      setText(sweepTitle, answer?.title ?? "Measuring…");
      figure.element.style.visibility = answer ? "" : "hidden";
      if (!answer) return;
      figure.show(answer.figure);
      figure.point(NO_FOCUS);
    },
  });
}
