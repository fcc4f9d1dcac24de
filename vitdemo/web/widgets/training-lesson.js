// Shows the results of the Train tab's lesson, which trains a ViT and a CNN on little data and on more data.
import { element, percent } from "../viewer/dom.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { Chart } from "./chart.js";

/** @import { LessonResults } from "../wire.js" */

/** @type {Record<string, string>} */
const NAMES = { cnn: "CNN", vit: "ViT" };

/** @param {LessonResults} lesson @param {boolean} isTraining @param {string | null} [error] Why it ended early. */
export function lessonStatus({ results, planned, under_way }, isTraining, error) {
  if (results.length === planned) return "Finished.";
  if (error) return `${error} ${results.length} of the lesson’s ${planned} runs had finished.`;
  if (!isTraining || !under_way) return `Stopped after ${results.length} of ${planned} runs.`;
  const { recipe, per_class, percent: done } = under_way;
  return `Run ${results.length + 1} of ${planned} trains the ${NAMES[recipe]} on ${per_class} pictures of each class. It is ${done}% done.`;
}

/** Adds the lesson's chart to `box`, and returns the function that draws its results. @param {HTMLElement} box */
export function lessonChart(box) {
  const [chart, findings] = [new Chart(), element("p")];
  const task =
    "Each model must say whether a picture shows a triangle, a square, a disc or a star. The shape’s place, size, colour and angle are random.";
  box.append(element("p", { class: "quiet" }, task), chart.element, findings);

  return (/** @type {LessonResults} */ { results }) => {
    const sizes = [...new Set(results.map(({ per_class }) => per_class))];
    chart.draw({
      x: {
        label: "training pictures of each class",
        low: -0.4,
        high: 1.4,
        marks: [...sizes.keys()],
        names: sizes.map(String),
      },
      y: { label: "Accuracy on new pictures", high: 100, unit: "%" },
      series: Object.entries(NAMES).map(([recipe, name]) => ({
        name,
        style: "line",
        points: results
          .filter((each) => each.recipe === recipe)
          .map((each) => [sizes.indexOf(each.per_class), 100 * each.accuracy, percent(each.accuracy)]),
      })),
    });
    const sentences = sizes.flatMap((size) => {
      const [cnn, vit] = Object.keys(NAMES).map((recipe) =>
        results.find((each) => each.recipe === recipe && each.per_class === size),
      );
      if (!cnn || !vit) return [];
      return `After ${cnn.epochs} epochs on ${size} pictures of each class, the CNN gets ${percent(cnn.accuracy)} of ${cnn.pictures} new pictures right, and the ViT gets ${percent(vit.accuracy)}.`;
    });
    const why =
      "Random guessing gets 25%. A CNN is built to look for the same small patterns everywhere. A ViT has to learn this from the pictures, so it needs more of them.";
    setTextWithTerms(findings, [...sentences, why].join(" "));
  };
}
