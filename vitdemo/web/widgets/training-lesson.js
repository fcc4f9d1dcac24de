// Shows the results of the Train tab's lesson, which trains a ViT and a CNN on little data and on more data.
import { element, percent, setText } from "../viewer/dom.js";
import { Chart } from "./chart.js";

/** @import { LessonResults } from "../wire.js" */

/** @type {Record<string, string>} */
const NAMES = { cnn: "CNN", vit: "ViT" };

/** @param {LessonResults} lesson @param {boolean} isTraining @param {string | null} [error] Why it ended early. */
export function lessonStatus({ results, planned, under_way }, isTraining, error) {
  if (results.length === planned) return "Finished.";
  if (error) return `${error} ${results.length} of the lesson’s ${planned} runs had finished.`;
  if (!isTraining || !under_way) return `Stopped after ${results.length} of ${planned} runs.`;
  const what = `the ${NAMES[under_way.recipe]} on ${under_way.per_class} pictures a class`;
  return `Training ${results.length + 1} of ${planned}: ${what}, ${under_way.percent}% done.`;
}

/** Adds the lesson's chart to `box`, and returns the function that draws its results. @param {HTMLElement} box */
export function lessonChart(box) {
  const [chart, findings] = [new Chart(), element("p")];
  const task = "Is it a triangle, a square, a disc or a star? Each figure has any place, size, colour and angle.";
  box.append(element("p", { class: "quiet" }, task), chart.element, findings);

  return (/** @type {LessonResults} */ { results }) => {
    const sizes = [...new Set(results.map(({ per_class }) => per_class))];
    chart.draw({
      x: {
        label: "pictures of each class to learn from",
        low: -0.4,
        high: 1.4,
        marks: [...sizes.keys()],
        names: sizes.map(String),
      },
      y: { label: "Right on new pictures", high: 100, unit: "%" },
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
      return `From ${size} pictures a class, each seen ${cnn.epochs} times, the CNN gets ${percent(cnn.accuracy)} of ${cnn.pictures} right and the ViT ${percent(vit.accuracy)}.`;
    });
    const why = "Guessing gets 25%. A CNN looks for the same small patterns everywhere; a ViT has to learn to.";
    setText(findings, [...sentences, why].join(" "));
  };
}
