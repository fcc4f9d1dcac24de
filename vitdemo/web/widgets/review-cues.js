// Runs a review's page on what the model goes by: the visitor chooses a class, and the server tests it.
import { element } from "../viewer/dom.js";
import { Findings } from "../viewer/review-findings.js";
import { longWork } from "./review-work.js";
import { fillList } from "./shared-controls.js";

const MOST_IN_A_REPORT = 20; // The server accepts this many classes.

/** @param {import("../scene/store.js").Store} store @param {import("./folder-review.js").OpenReview} review */
export function cuesPage(store, review) {
  /** @type {Set<number>} The classes whose findings are complete. */
  const tested = new Set();
  let chosenName = ""; // It stays when the model changes, whose index for the class may be another.
  const findings = new Findings(review.source.open);
  const classes = element("select", {
    onchange() {
      chosenName = trueClasses().find(([index]) => index === Number(classes.value))?.[1] ?? "";
      work.update();
    },
  });
  const trueClasses = () => review.summary()?.true_classes ?? [];

  const work = longWork(store, "findings", {
    request() {
      const asked = review.askedBy("cues");
      if (!asked) return null;
      choice.hidden = !trueClasses().length;
      if (choice.hidden) return { ...asked, target: 0 }; // A regressor is tested only under the changes.
      const options = trueClasses().map(([value, text]) => ({ value, text }));
      const isChosen = ({ value = 0, text = "" }) => text === chosenName && value === Number(classes.value);
      const chosen = options.find(isChosen) ?? options.find(({ text }) => text === chosenName) ?? options[0];
      chosenName = chosen.text;
      fillList(classes, options, chosen.value);
      return { ...asked, target: chosen.value };
    },
    draw({ answer, isWhole }) {
      findings.show(answer?.found ?? null);
      if (isWhole) tested.add(choice.hidden ? 0 : Number(classes.value));
    },
  });

  const choice = element("label", { class: "row" }, "Class", classes);
  return {
    element: element("div", { class: "page-of-review" }, choice, work.element, findings.element),
    update: work.update,
    clear: () => tested.clear(),
    forgetTheClass() {
      chosenName = "";
    },
    tested: () => [...tested].slice(-MOST_IN_A_REPORT),
  };
}
