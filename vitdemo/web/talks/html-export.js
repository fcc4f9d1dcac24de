// Exports a talk as one HTML file: the page itself, with the replies that its widgets asked for in place of a server.
import { Rehearsal } from "./rehearsal.js";
import { base64Of } from "./talk.js";

/** @import { Talk } from "./talk.js" */

const MOST_MEGABYTES = 200; // A browser cannot hold a much longer string.

/**
 * Returns the file, which tabs/exported-talk.js plays.
 * @param {import("./rehearsal.js").Original} original @param {Talk} talk
 * @param {(text: string, fraction: number) => void} onProgress
 */
export async function talkAsHtml(original, talk, onProgress) {
  const { setup, transport } = original.store;
  const { replies, files, pictures } = await rehearse(original, talk, onProgress);
  /** @type {Record<string, string>} */
  const photos = {};
  for (const [name, { blob }] of pictures) photos[name] = await base64Of(blob);

  const data = JSON.stringify({ setup, talk: { scenes: talk.scenes, photos }, answers: [...replies.pinned], files });
  const [before, after] = (await (await transport.blob("talk-page")).text()).split('id="talk">null');
  return new Blob([before, 'id="talk">', data.replaceAll("<", "\\u003c"), after]);
}

/** @type {(...parameters: Parameters<typeof talkAsHtml>) => Promise<Rehearsal>} */
async function rehearse(original, talk, onProgress) {
  const rehearsal = new Rehearsal(original, talk, { hasEveryLayer: true, signal: new AbortController().signal });
  let letters = 0;
  try {
    for (const [place, { query }] of talk.scenes.entries()) {
      const fraction = place / talk.scenes.length;
      const answersBefore = rehearsal.replies.pinned.size;
      onProgress("The HTML file is being made…", fraction);
      rehearsal.onWait = (error) => onProgress(`${error.message} Trying again…`, fraction);
      const problems = await rehearsal.play(query);
      if (problems.length) throw new Error(`Scene ${place + 1}: ${problems.join(" ")}`);
      letters += JSON.stringify([...rehearsal.replies.pinned].slice(answersBefore)).length;
      if (letters > MOST_MEGABYTES * 2 ** 20) {
        throw new Error(
          `With scene ${place + 1}, the HTML file would be larger than ${MOST_MEGABYTES} MB. ` +
            "Split the talk, or remove scenes with small patches, which take the most space.",
        );
      }
    }
  } finally {
    rehearsal.close();
  }
  return rehearsal;
}
