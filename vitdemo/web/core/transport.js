// Sends HTTP requests to the routes in app/routes.py. Every failure becomes one of the errors in viewer/errors.js.
import { brokenOff, errorFrom, LoggedOut, Refusal, Unavailable, unreachable } from "../viewer/errors.js";

/** @import { Status } from "../wire.js" */
/** @import { Question, ReplyTo, RequestTo, ResponseAt } from "./message-types.js" */

const WORTH_ANOTHER_TRY = [408, 503];
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const LOCAL_ROUND_TRIP = 30; // milliseconds at most
const WORTH_A_PROGRESS_BAR = 500_000; // bytes

export class Transport {
  /** @type {(subject: object, fraction: number) => void} It reports the progress of a large upload, and ends with 1. */
  onSending = () => {};
  /** Whether `isOnThisMachine` has ever held. The server then leaves a core for the browser. */
  #isLocal = false;

  /**
   * @param {string} base The address of our routes, ending in a slash.
   * @param {string} visitor The browser's secret, which identifies the owner of a training run.
   * @param {() => Promise<unknown>} reconnect Adds our routes again, which a mounted app loses when it restarts.
   */
  constructor(base, visitor, reconnect) {
    this.base = base;
    this.visitor = visitor;
    this.reconnect = reconnect;
  }

  /**
   * Returns the response if it is a success, and otherwise throws.
   * @param {string} path @param {RequestInit} options
   */
  async request(path, options = {}) {
    let response = await this.#send(path, options);
    if (response.status === 404) {
      await this.reconnect();
      response = await this.#send(path, options);
    }
    // Reconnecting needs a login, so a second 404 may mean that the login is lost. Gradio's own route can tell.
    if (response.status === 404 && (await this.#send("../login_check", {})).status === 401) throw new LoggedOut();
    if (!response.ok) throw await errorOf(response);
    return response;
  }

  /** @template {string} Path @param {Path} path @param {RequestInit} options @returns {Promise<ResponseAt<Path>>} */
  async json(path, options = {}) {
    return received((await this.request(path, options)).json());
  }

  /** @param {string} path @param {RequestInit} options */
  async blob(path, options = {}) {
    return received((await this.request(path, options)).blob());
  }

  /**
   * Deletes an upload, even while the page is closing. If that fails, the upload expires by itself.
   * @param {string} path
   */
  deleteUpload(path) {
    this.request(path, { method: "DELETE", keepalive: true }).catch(() => {});
  }

  /**
   * Asks a question and yields each reply as it arrives. The server sends one line of JSON for each.
   * @template {Question} Q
   * @param {Q} question @param {RequestTo<Q>} request @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<ReplyTo<Q> | Status>}
   */
  async *replies(question, request, signal) {
    /** @type {Pick<RequestTo<Question>, "visitor" | "is_local">} */
    const sender = { visitor: this.visitor, is_local: this.#isLocal };
    const body = JSON.stringify({ ...request, ...sender });
    if (!this.#isLocal) this.isOnThisMachine(); // The result serves the next question, so this one need not wait.
    const response = await this.request(`ask/${question}`, { method: "POST", body, signal });
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await received(reader.read()); !chunk.done; chunk = await received(reader.read())) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) yield parseReply(line);
    }
    if (unfinished) throw brokenOff();
  }

  /** Returns whether the server runs on this computer. An SSH tunnel also looks like localhost, but answers slowly. */
  async isOnThisMachine() {
    if (!LOOPBACK.includes(globalThis.location?.hostname)) return false;
    const ping = this.#send("ping", { signal: AbortSignal.timeout(LOCAL_ROUND_TRIP) });
    const isQuick = await ping.then(Boolean, () => false);
    this.#isLocal ||= isQuick;
    return isQuick;
  }

  /** @param {string} path @param {RequestInit} options */
  async #send(path, options) {
    const headers = { "X-Visitor": this.visitor, "X-Page-Origin": globalThis.location?.origin };
    const { body } = options;
    const isLarge = body instanceof FormData || (body instanceof Blob && body.size > WORTH_A_PROGRESS_BAR);
    try {
      if (!isLarge) return await fetch(this.base + path, { ...options, headers });
      return await upload(this.base + path, body, headers, options.signal, (share) => this.onSending(body, share));
    } catch {
      throw unreachable();
    }
  }
}

/**
 * Posts a body like `fetch` does, but also reports the progress, which `fetch` cannot.
 * @param {string} url @param {Blob | FormData} body @param {Record<string, string>} headers
 * @param {AbortSignal | null | undefined} signal @param {(fraction: number) => void} onProgress
 */
async function upload(url, body, headers, signal, onProgress) {
  signal?.throwIfAborted();
  const request = Object.assign(new XMLHttpRequest(), { responseType: "blob" });
  request.open("POST", url);
  for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((onloadend) => Object.assign(request, { onloadend }).send(body));
  onProgress(1);
  const picture = { "X-Picture": request.getResponseHeader("X-Picture") ?? "" };
  // A failed request has the status 0, which makes this constructor throw.
  return new Response(request.response?.size ? request.response : null, { status: request.status, headers: picture });
}

/** Waits for a response's body, and blames the network if it is cut short. @template T @param {Promise<T>} body */
export async function received(body) {
  try {
    return await body;
  } catch {
    throw brokenOff();
  }
}

/** Parses one line of a stream of replies, and throws if it is an error. @param {string} line */
function parseReply(line) {
  let reply;
  try {
    reply = JSON.parse(line);
  } catch {
    throw new Unavailable("The reply came from another program, not from vitdemo.");
  }
  if (reply.error) throw errorFrom(reply);
  return reply;
}

/** Returns the error for a failed response. It never shows a proxy's error page. @param {Response} response */
async function errorOf(response) {
  const { status } = response;
  if (status === 401) return new LoggedOut();
  const reply = await response.json().catch(() => null);
  if (typeof reply?.error === "string") return errorFrom({ ...reply, busy: WORTH_ANOTHER_TRY.includes(status) });
  if (status === 413) return new Refusal("The file is larger than this server, or a proxy in front of it, accepts.");
  return new Unavailable(`The server sent an unexpected reply (HTTP status ${status}).`);
}
