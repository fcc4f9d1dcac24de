// Runs the form that starts a training run.
import { dismiss } from "../core/notices.js";
import { PACKED_FOLDER } from "../pictures/dropped-files.js";
import { modelOf } from "../scene/catalogue.js";
import { endingLeftToRight } from "../viewer/bidi.js";
import { Choices } from "../viewer/choice-buttons.js";
import { element } from "../viewer/dom.js";
import { explainedAs, withTerms } from "../viewer/terms.js";
import { fillList, modelOptions } from "./shared-controls.js";
import { TableQuestions } from "./table-questions.js";
import { Samples } from "./training-classes.js";

/** @import { Setup, TrainingRequest } from "../wire.js" */

/** @type {Record<string, { label: string, term?: string, options?: Record<string, string>, bounds?: object }>} */
const SETTINGS = {
  patch_size: { label: "Patch size", options: { 2: "2", 4: "4", 8: "8", 16: "16", 32: "32" } },
  position: {
    label: "Position",
    term: "position embedding",
    options: { learned: "learned", sincos: "sin-cos", linear: "linear", none: "none" },
  },
  depth: { label: "Layers", bounds: { min: 1, max: 24 } },
  norm: { label: "Norm", term: "LayerNorm", options: { layer: "LayerNorm", batch: "BatchNorm" } },
  width: { label: "Token width", term: "width", bounds: { min: 8, max: 1024 } },
  norm_place: { label: "Norm position", term: "norm position", options: { pre: "before (pre)", post: "after (post)" } },
  heads: { label: "Attention heads", bounds: { min: 1, max: 32 } },
  pool: { label: "Pooling", options: { class: "class token", mean: "mean of tokens", flatten: "all tokens" } },
  dropout: { label: "Dropout", bounds: { min: 0, max: 0.9, step: "any" } },
  drop_path: { label: "DropPath", bounds: { min: 0, max: 0.9, step: "any" } },
  learning_rate: { label: "Learning rate", bounds: { min: 0, max: 1, step: "any" } },
  seed: { label: "Seed", bounds: { min: 0 } },
};
const LONGEST_DATA_NAME = 60; // Only the data's name is shortened in a title, since the rest tells runs apart.
const USUAL_BUDGET = "5 epochs";

export class TrainingForm {
  /** @type {TrainingRequest["kind"]} */
  #kind = "train";
  #kinds = new Choices("What to train", (kind) => {
    this.#kind = kind;
    this.#arrange();
  });
  /** @type {Record<string, HTMLInputElement | HTMLSelectElement>} */
  #fields = {};
  tableQuestions = new TableQuestions(() => dismiss("error"));

  /** @param {Setup} setup @param {Record<string, any>} page */
  constructor(setup, page) {
    this.setup = setup;
    this.page = page;
    this.samples = new Samples(setup.training.files);
    for (const [name, { label, term, options, bounds }] of Object.entries(SETTINGS)) {
      this.#fields[name] = options
        ? element(
            "select",
            {},
            Object.entries(options).map(([value, text]) => element("option", { value }, text)),
          )
        : element("input", { type: "number", required: true, ...bounds });
      const words = term ? explainedAs(label, term) : withTerms(label);
      page.settings.append(element("label", {}, element("span", {}, words), this.#fields[name]));
    }
    const { models, is_temporary } = setup.training;
    const bases = modelOptions(models.map((name) => modelOf(setup, name)));
    fillList(page.base, bases, models.includes(setup.model) ? setup.model : models[0]);
    page.kinds.append(this.#kinds.element);
    page.samples.append(this.samples.element);
    page.table.append(this.tableQuestions.element);
    page.zip.onchange = () => this.tableQuestions.clear();
    page.temporary.hidden = !is_temporary;
    page.recipe.onchange = () => this.#useRecipe();
    page.data.onchange = () => {
      page.budget.value = page.data.value === "shapes" ? USUAL_BUDGET : "3 min";
      this.#arrange();
    };
    page.ownData.onchange = () => this.#arrange();
    page.method.onchange = () => this.#arrange();
    this.#useRecipe();
    this.#arrange();
  }

  /** Returns the job and its files, as the body of the request that starts a run. */
  read() {
    const { page } = this;
    const body = this.#files();
    const [amount, unit] = page.budget.value.split(" ");
    /** @type {TrainingRequest} */
    const job = {
      kind: this.#kind,
      title: this.#title(),
      data: this.#data,
      classes: this.#classNames,
      epochs: unit === "epochs" ? Number(amount) : undefined,
      minutes: unit === "epochs" ? undefined : Number(amount),
      recipe: page.recipe.value,
      changes: this.#changes(),
      model: page.base.value,
      method: page.method.value,
      table: this.tableQuestions.answers,
    };
    body.append("job", JSON.stringify(job));
    return body;
  }

  /** Makes this zip or packed folder the data to train on. @param {File} zip */
  useZip(zip) {
    const transfer = new DataTransfer();
    transfer.items.add(zip);
    this.page.zip.files = transfer.files;
    this.tableQuestions.clear();
    if (this.#data === "zip") return;
    const source = this.#kind === "train" ? this.page.data : this.page.ownData;
    source.value = "zip";
    source.dispatchEvent(new Event("change"));
  }

  /** @returns {string} */
  get #data() {
    return this.#kind === "train" ? this.page.data.value : this.page.ownData.value;
  }

  get #classNames() {
    return this.samples.classes.map(({ name }) => name.value);
  }

  get #hasBudget() {
    return this.#kind === "train" || this.page.method.value === "full";
  }

  /** Shows the fields that the choices so far call for. */
  #arrange() {
    const { page } = this;
    const kinds = [
      { value: "train", text: "From scratch" },
      { value: "finetune", text: "Your own classes", disabled: !this.setup.training.models.length },
    ];
    this.#kinds.show(kinds, this.#kind);
    for (const part of page.form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== this.#kind;
    // A hidden invalid field would block the form.
    for (const field of Object.values(this.#fields)) field.disabled = this.#kind !== "train";
    page.zip.parentNode.hidden = this.#data !== "zip";
    page.table.hidden = this.#data !== "zip";
    page.samples.hidden = this.#data !== "classes";
    page.budget.parentNode.hidden = !this.#hasBudget;
    if (page.samples.hidden) this.samples.film(false);
  }

  #useRecipe() {
    for (const [name, value] of Object.entries(this.setup.recipes[this.page.recipe.value]))
      this.#fields[name].value = String(value);
  }

  /** Returns the settings that differ from the recipe's. */
  #changes() {
    /** @type {Record<string, string | number>} */
    const changes = {};
    if (this.#kind !== "train") return changes;
    for (const [name, usual] of Object.entries(this.setup.recipes[this.page.recipe.value])) {
      const text = this.#fields[name].value;
      const value = typeof usual === "number" ? Number(text) : text;
      if (value !== usual) changes[name] = value;
    }
    return changes;
  }

  #files() {
    const body = new FormData();
    if (this.#data === "zip") {
      const [file] = this.page.zip.files;
      if (!file)
        throw new Error("Choose a zip with a folder of pictures for each class, or with a CSV file of labels.");
      body.append(file.type === PACKED_FOLDER ? "folder" : "zip", file);
    }
    if (this.#data === "classes") {
      for (const [index, { files }] of this.samples.classes.entries()) {
        for (const file of files) body.append(String(index), file, file instanceof File ? file.name : "camera picture");
      }
    }
    const sizes = [...body.values()].map((file) => /** @type {File} */ (file).size);
    const limits = this.setup.training;
    if (sizes.length > limits.files || sizes.reduce((sum, size) => sum + size, 0) > limits.bytes) {
      throw new Error(
        `The server accepts at most ${limits.files} files and ${limits.bytes / 2 ** 20} MB at a time. For more, use the command line.`,
      );
    }
    return body;
  }

  /** Returns a title such as "vit on shapes, layers 2". */
  #title() {
    const { page } = this;
    const whole = { zip: page.zip.files[0]?.name, classes: this.#classNames.join(" / ") }[this.#data] ?? this.#data;
    const letters = [...whole];
    const data = letters.length > LONGEST_DATA_NAME ? `${letters.slice(0, LONGEST_DATA_NAME - 1).join("")}…` : whole;
    const learner = this.#kind === "train" ? page.recipe.value : modelOf(this.setup, page.base.value).title;
    const terms = [`${learner} on ${endingLeftToRight(data)}`];
    for (const [name, value] of Object.entries(this.#changes()))
      terms.push(`${SETTINGS[name].label.toLowerCase()} ${value}`);
    if (this.#kind === "finetune" && this.#hasBudget) terms.push("all parameters");
    if (this.#hasBudget && page.budget.value !== USUAL_BUDGET) terms.push(page.budget.value);
    return terms.join(", ");
  }
}
