// Defines the ways in which a request to the server can fail. Each error's message is written for the visitor.

/** @import { ErrorReply } from "../wire.js" */

/** The server understood the request and refused it. Asking again would not help. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {ErrorReply["about"]} [about] The choice in the scene that is at fault.
   * @param {ErrorReply["question"]} [question] What the visitor must say about their table of labels.
   */
  constructor(message, about, question) {
    super(message);
    this.about = about;
    this.question = question;
  }
}

/** The server no longer has an uploaded picture or folder. Asking again helps once it has been uploaded again. */
export class UploadExpired extends Refusal {}

/** The network, a proxy or a busy server was in the way. Asking again may help. */
export class Unavailable extends Error {}

/** The server has lost the visitor's login, as after a restart. Asking again helps once the visitor has logged in. */
export class LoggedOut extends Unavailable {
  constructor() {
    super("You are logged out. Reload the page to log in.");
  }
}

export const unreachable = () => new Unavailable("The server cannot be reached.");
export const brokenOff = () => new Unavailable("The connection broke before the server finished its answer.");

/** Returns the error that the server's reply describes. @param {ErrorReply} reply */
export function errorFrom({ error, about, question, busy, expired }) {
  if (busy) return new Unavailable(error);
  return expired ? new UploadExpired(error) : new Refusal(error, about, question);
}

/**
 * Returns a handler for `catch` that marks a refusal as the fault of one choice in the scene.
 * @param {ErrorReply["about"]} about
 */
export const blame = (about) => (/** @type {Error} */ error) => {
  throw error instanceof Refusal ? new Refusal(error.message, about) : error;
};
