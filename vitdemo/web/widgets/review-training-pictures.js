// Chooses the pictures in which a review looks for similar ones and for doubtful labels, and lets the visitor add some.
import { report } from "../core/notices.js";
import { entriesWithFolders, isZip, listFiles } from "../pictures/dropped-files.js";
import { LabelledFolder } from "../pictures/labelled-folder.js";
import { picturesOfRuns } from "../pictures/pictures-of-runs.js";
import { button, element, setText } from "../viewer/dom.js";
import { TableQuestions } from "./table-questions.js";

/** @import { Listed } from "../pictures/dropped-files.js" */

export class TrainingPictures {
  /** @type {LabelledFolder | null} A second folder. Without one, the server searches the folder under review. */
  folder = null;
  /** @type {{ title: string, content: File | Listed[] } | null} */
  #added = null;
  #changes = 0;
  #about = element("p", { class: "quiet" });
  #offer = element("span", { class: "quiet" });
  #remove = button("Remove", () => this.#add(null));

  /** @param {import("../scene/store.js").Store} store @param {() => void} onChange */
  constructor(store, onChange) {
    this.store = store;
    this.onChange = onChange;
    this.questions = new TableQuestions(onChange);
    const choosers = [this.#chooser("Folder", { webkitdirectory: true }), this.#chooser("Zip", { accept: ".zip" })];
    const row = element("div", { class: "row" }, this.#offer, choosers, this.#remove);
    this.element = element("div", { class: "training-pictures" }, this.#about, row, this.questions.element);
    this.element.ondrop = (event) => {
      event.preventDefault(); // The page would otherwise review the folder.
      this.#takeDrop(event.dataTransfer).catch(report);
    };
  }

  /** The fields that tell a request about these pictures from one about others. */
  get asked() {
    return { training_opened: this.#changes, training_table: this.folder ? this.questions.answers : undefined };
  }

  /**
   * Chooses a folder that the visitor has added, or else the reviewed folder's training split, or else the pictures
   * on which this page has trained the model, or else the reviewed folder itself.
   * @param {boolean} hasTrainingSplit @param {boolean} isTraining Whether the reviewed pictures are training pictures.
   */
  choose(hasTrainingSplit, isTraining) {
    const ofRun = hasTrainingSplit || isTraining ? undefined : picturesOfRuns.get(this.store.scene.model);
    this.#use(this.#added?.content ?? ofRun);
    let about = "The folder has no training split, so the search is among its own pictures.";
    if (isTraining) about = "The search is among the folder’s own pictures.";
    if (hasTrainingSplit) about = "The search is in the folder’s training split.";
    if (ofRun) about = "The search is among the pictures that you gave this model on the Train tab.";
    if (this.#added) about = `The search is among the pictures of “${this.#added.title}”.`;
    setText(this.#about, about);
    const wanted = hasTrainingSplit || isTraining || this.folder ? "others" : "the training pictures";
    setText(this.#offer, `Drop ${wanted} here, or choose:`);
    this.#remove.hidden = !this.#added;
  }

  clear() {
    this.#added = null;
    this.#use(undefined);
  }

  /** @param {File | Listed[] | undefined} content */
  #use(content) {
    if (content === this.folder?.content) return;
    this.folder?.forget();
    /** @type {LabelledFolder | null} */
    const folder = content ? new LabelledFolder(this.store, "training", content, () => this.folder === folder) : null;
    this.folder = folder;
    this.questions.clear();
    this.#changes += 1;
  }

  /** @param {{ title: string, content: File | Listed[] } | null} added */
  #add(added) {
    this.#added = added;
    this.onChange();
  }

  /** @param {string} text @param {import("../viewer/dom.js").Attributes} attributes */
  #chooser(text, attributes) {
    const label = `${text} of training pictures`;
    const input = element("input", { type: "file", hidden: true, "aria-label": label, ...attributes });
    input.onchange = () => {
      const files = [...(input.files ?? [])];
      input.value = "";
      if (!files.length) return;
      const listed = files.map((file) => ({ path: file.webkitRelativePath, file }));
      if (input.webkitdirectory) this.#add({ title: listed[0].path.split("/")[0], content: listed });
      else this.#add({ title: files[0].name, content: files[0] });
    };
    return element(
      "span",
      {},
      button(`${text}…`, () => input.click()),
      input,
    );
  }

  /** @param {DataTransfer | null} transfer */
  async #takeDrop(transfer) {
    const entries = entriesWithFolders(transfer);
    const [zip, ...others] = transfer?.files ?? [];
    if (entries) {
      const content = await listFiles(entries, 2 * this.store.setup.folder_pictures);
      this.#add({ title: entries.map(({ name }) => name).join(", "), content });
    } else if (zip && isZip(zip) && !others.length) {
      this.#add({ title: zip.name, content: zip });
    } else {
      throw new Error("Drop the training pictures as one folder or one zip.");
    }
  }
}
