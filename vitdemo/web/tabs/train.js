// Runs the Train tab, which shows this browser's training runs, their curves, and the chosen run's pictures.
import { followScene } from "../core/follow-scene.js";
import { report, showError } from "../core/notices.js";
import { isExplorable } from "../core/training-runs.js";
import { entriesWithFolders, isSavedRun, isTable, isZip, listFiles, packFolder } from "../pictures/dropped-files.js";
import { HELD_OUT_PICTURE, isOwn } from "../scene/scene.js";
import { same } from "../scene/values.js";
import { button, download, element, percent, press, setAttribute, setText } from "../viewer/dom.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { Chart, seriesColour } from "../widgets/chart.js";
import { heldOutPicture, RunPictures } from "../widgets/run-snapshots.js";
import { classCount, runStatus } from "../widgets/run-status.js";
import { TrainingForm } from "../widgets/training-form.js";
import { lessonChart } from "../widgets/training-lesson.js";

/** @import { Point, RunListing, Snapshots, TrainingRequest } from "../wire.js" */

/** @param {Record<string, any>} page @param {import("./page.js").App} app @returns {import("./page.js").KeyHandler} */
export function trainTab(page, { store, runs }) {
  const { transport } = store;
  const form = new TrainingForm(store.setup, page);
  const pictures = new RunPictures(page);
  const [loss, accuracy] = [new Chart(), new Chart()];
  const drawLesson = lessonChart(page.lessonResults);
  page.curves.append(loss.element, accuracy.element);
  /** @type {string | null} The run that the visitor has asked to stop, until the server confirms it. */
  let stopped = null;
  /** @type {unknown} */
  let listed = null;

  const chosen = () => runs.list.find(({ name }) => name === store.scene.train.run) ?? runs.list.at(-1);

  /** @param {() => Promise<void>} addRun */
  async function send(addRun) {
    page.start.disabled = true;
    try {
      await addRun();
      page.results.scrollIntoView({ block: "nearest" }); // On a phone the results are below the form.
    } catch (error) {
      report(error);
      form.tableQuestions.ask(error);
    }
    page.start.disabled = false;
  }

  /**
   * @param {HTMLElement} control
   * @param {(run: RunListing) => Promise<unknown>} action What a click does to the chosen run.
   */
  function onClickForRun(control, action) {
    control.onclick = async () => {
      const run = chosen();
      if (run) await action(run).catch(report);
    };
  }

  page.form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    send(() => runs.start(form.read()));
  };
  page.lesson.onclick = () =>
    send(() => {
      const body = new FormData();
      /** @type {TrainingRequest} */
      const job = { kind: "lesson", title: "A ViT against a CNN", data: "shapes" };
      body.append("job", JSON.stringify(job));
      return runs.start(body);
    });
  page.open.onclick = () => page.file.click();
  page.file.onchange = () => {
    const [zip] = page.file.files;
    page.file.value = "";
    send(() => runs.open(zip));
  };
  page.form.ondrop = async (/** @type {DragEvent} */ event) => {
    const files = [...(event.dataTransfer?.files ?? [])];
    const entries = entriesWithFolders(event.dataTransfer);
    const hasTable = files.some(({ name }) => isTable(name));
    if (event.defaultPrevented || !(entries || hasTable || files.some(isZip) || event.target === page.zip)) return;
    event.preventDefault(); // Otherwise the page would review files that were meant for training.
    if (entries) {
      const title = entries.map(({ name }) => name).join(", ");
      listFiles(entries, 2 * store.setup.folder_pictures).then(
        (found) => form.useZip(packFolder(found, title)),
        report,
      );
    } else if (hasTable && files.length > 1) {
      const listed = files.map((file) => ({ path: file.name, file }));
      form.useZip(packFolder(listed, `${files.length} files`));
    } else if (files.length !== 1 || !isZip(files[0])) {
      showError("Drop one zip or folder here, with a folder for each class or a CSV file of labels in it.");
    } else if (await isSavedRun(files[0])) {
      send(() => runs.open(files[0]));
    } else {
      form.useZip(files[0]);
    }
  };
  page.moment.oninput = () => {
    store.go({ train: { moment: page.moment.value === page.moment.max ? null : Number(page.moment.value) } });
  };
  onClickForRun(page.stop, async ({ name }) => {
    stopped = name;
    update();
    try {
      await transport.request(`runs/${name}/stop`, { method: "POST" });
      await runs.refresh();
    } finally {
      stopped = null;
      update();
    }
  });
  onClickForRun(page.remove, async ({ name, title }) => {
    if (!confirm(`Delete the run “${title}”? This cannot be undone.`)) return;
    await transport.request(`runs/${name}`, { method: "DELETE" });
    await runs.refresh();
    store.go({ train: { run: null, moment: null } });
  });
  onClickForRun(page.download, async ({ name, title }) =>
    download(await transport.blob(`runs/${name}/zip`), `${title}.zip`),
  );
  onClickForRun(page.explore, async (run) => {
    if (!isExplorable(run)) return;
    const { name, input_size } = run;
    const before = store.scene;
    /** @type {Snapshots} */
    const snapshots = query.answer ?? (await transport.json(`runs/${name}`));
    if (store.scene !== before) return;
    // The run's model knows nothing of the examples, so it opens on a held-out picture. A run on full-size photos keeps
    // only thumbnails of those, so then the visitor's own photo is better.
    const isPhoto = isOwn(before.picture) && !before.picture.startsWith(HELD_OUT_PICTURE);
    const keepsPicture = isPhoto && snapshots.side < input_size[0];
    store.go({
      tab: "explore",
      model: name,
      picture: keepsPicture ? before.picture : store.pictures.add(heldOutPicture(snapshots), HELD_OUT_PICTURE),
    });
  });

  /** Draws a button for each run, and a checkbox that shows or hides its curves. @param {RunListing} run */
  function drawList(run) {
    const { hidden } = store.scene.train;
    const titles = runs.list.map(({ name, title }) => [name, title]);
    if (!same(listed, titles)) page.runs.replaceChildren(...runs.list.map(listRow));
    listed = titles;
    for (const [place, { name }] of runs.list.entries()) {
      const [box, title] = page.runs.children[place].children;
      box.checked = !hidden.includes(name);
      press(title, name === run.name);
    }
  }

  /** @param {RunListing} run @param {number} place */
  function listRow({ name, title }, place) {
    const box = element("input", { type: "checkbox", "aria-label": `Show the curves of ${title}` });
    box.onchange = () => {
      const others = store.scene.train.hidden.filter((other) => other !== name);
      store.go({ train: { hidden: box.checked ? others : [...others, name] } });
    };
    const choose = button(title, () => store.go({ train: { run: name, moment: null } }));
    return element("div", { class: "row", style: `--colour: ${seriesColour(place)}` }, box, choose);
  }

  /** @param {RunListing} run */
  function drawSummary(run) {
    const isStopping = run.training && (run.stopping || stopped === run.name);
    setTextWithTerms(page.status, runStatus(run, Boolean(isStopping), runs.error), ["training"]);
    page.status.classList.toggle("note", Boolean(run.error || runs.error));
    setText(page.cautions, (run.cautions ?? []).join(" "));
    page.cautions.hidden = !run.cautions?.length;
    const isAtEnd = store.scene.train.moment === null;
    page.counts.replaceChildren(...(run.counts ?? []).map((count) => classCount(count, isAtEnd)));
    page.leftOut.hidden = !run.left_out_count;
    setText(page.leftOutCount, `Files left out: ${run.left_out_count}`);
    setText(page.leftOutFiles, (run.left_out ?? []).join("\n"));
    const isSolved = run.history.length === 1 && run.history[0].step === 1;
    page.solved.hidden = !isSolved;
    page.lessonResults.hidden = !run.lesson;
    if (run.lesson) drawLesson(run.lesson);
    page.curves.hidden = isSolved || !run.history.length;
    page.stop.hidden = !run.training;
    page.stop.disabled = isStopping;
    page.explore.hidden = !isExplorable(run);
    page.download.hidden = page.explore.hidden;
  }

  /** @param {RunListing} run @param {Snapshots | null} snapshots */
  function drawMoment(run, snapshots) {
    const saves = Math.min(snapshots?.attention.length ?? 0, run.history.length);
    const moment = Math.min(store.scene.train.moment ?? saves, saves - 1);
    const now = run.history[moment];
    page.pictures.hidden = Boolean(run.lesson);
    page.pictures.style.visibility = now ? "" : "hidden";
    page.moment.parentNode.style.visibility = saves > 1 ? "" : "hidden";
    Object.assign(page.moment, { max: saves - 1, value: moment });
    if (snapshots && now) pictures.show(snapshots, moment);
    setText(
      page.when,
      now ? `${now.seconds.toFixed(0)} s, epoch ${now.epoch.toFixed(1)}: ${percent(now.val_accuracy)}` : "",
    );

    const common = { x: { label: "seconds" }, cursor: store.scene.train.moment === null ? null : now?.seconds };
    loss.draw({ ...common, y: { label: "Loss (lower is better)" }, series: curves(run, "val_loss", "train_loss", 1) });
    accuracy.draw({
      ...common,
      y: { label: "Accuracy", high: 100, unit: "%" },
      series: curves(run, "val_accuracy", "train_accuracy", 100),
    });
  }

  /**
   * Returns the curves of every run that is not hidden. Only the chosen run's curves get names.
   * @typedef {keyof Point} Measure
   * @param {RunListing} named @param {Measure} heldOut @param {Measure} training @param {number} factor
   */
  function curves(named, heldOut, training, factor) {
    return runs.list.flatMap((run, colour) => {
      /**
       * @param {Measure} measure
       * @param {"line" | "dashed"} style
       * @param {string} name
       * @returns {import("../wire.js").ChartSeries}
       */
      const curve = (measure, style, name) => ({
        colour,
        style,
        name: run === named ? name : undefined,
        points: run.history
          .filter((point) => point[measure] !== null)
          .map((point) => [point.seconds, factor * Number(point[measure])]),
      });
      const isHidden = store.scene.train.hidden.includes(run.name);
      return isHidden
        ? []
        : [curve(heldOut, "line", "held-out pictures"), curve(training, "dashed", "training pictures")];
    });
  }

  const { query, update } = followScene(store, {
    request() {
      const run = chosen();
      return store.scene.tab === "train" && run?.history.length ? { name: run.name, saves: run.history.length } : null;
    },
    /** @returns {Promise<Snapshots>} */
    load: ({ name }, signal) => transport.json(`runs/${name}`, { signal }),
    onRefusal: () => runs.refresh(), // The run has been deleted.
    draw({ latest, isBusy }) {
      if (store.scene.tab !== "train") {
        form.samples.film(false);
        return;
      }
      const run = chosen();
      page.empty.hidden = Boolean(run);
      page.results.hidden = !run;
      setAttribute(page.tab, "aria-busy", String(isBusy || !runs.isKnown));
      if (!run) return;
      drawList(run);
      drawSummary(run);
      drawMoment(run, latest?.request.name === run.name ? latest.answer : null);
    },
  });
  runs.onChange = update;
  return () => false;
}
