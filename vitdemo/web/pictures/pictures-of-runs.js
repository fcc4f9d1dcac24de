// Remembers the files on which this page has trained each run, so that a review can show them again. The server
// deletes its copy when the run ends, and a reload forgets them here too.

/** @import { Listed } from "./dropped-files.js" */

/** @type {Map<string, File | Listed[]>} A zip, a packed folder or a list of files, by the name of the run. */
export const picturesOfRuns = new Map();

/** @param {string} run @param {FormData} form The request that started the run. */
export function rememberTrainingPictures(run, form) {
  const whole = form.get("zip") ?? form.get("folder");
  /** @type {import("../wire.js").TrainingRequest | null} */
  const job = JSON.parse(String(form.get("job")));
  const listed = (job?.classes ?? []).flatMap((name, index) =>
    /** @type {File[]} */ (form.getAll(String(index))).map((file, number) => {
      const extension = /\.\w+$/.test(file.name) ? "" : ".jpg"; // The camera's pictures have none.
      return { path: `${name.trim().replaceAll("/", " ")}/${number + 1} ${file.name}${extension}`, file };
    }),
  );
  if (whole instanceof File) picturesOfRuns.set(run, whole);
  else if (listed.length) picturesOfRuns.set(run, listed);
}
