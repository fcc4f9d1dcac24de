// Requests to app/routes.py. Whatever goes wrong ends as one of two errors, each with a message for the visitor.

/** The server understood, and said no. Asking again would not help. */
export class Refusal extends Error {
  /** @param {string} message @param {{ about?: string, forgotten?: boolean }} details */
  constructor(message, { about, forgotten = false } = {}) {
    super(message);
    this.about = about; // the choice in the scene that is at fault
    this.isForgotten = forgotten; // the server has dropped the picture, and needs it again
  }
}

/** The network, a proxy or a busy server stood in the way. Asking again may help. */
export class Unavailable extends Error {}

/** The server no longer knows the login, as after a restart. Asking again helps only once the visitor has logged in. */
export class LoggedOut extends Unavailable {
  constructor() {
    super("You are logged out. Reload the page to log in.");
  }
}

/** @typedef {Record<string, any>} Reply */

const WORTH_ANOTHER_TRY = [408, 503];
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const LOCAL_ROUND_TRIP = 30; // milliseconds at most
const WORTH_A_PROGRESS_BAR = 500_000; // bytes

export class Transport {
  /** @type {(subject: object, fraction: number) => void} Called as a large body goes out, and with 1 at its end. */
  onSending = () => {};

  /**
   * @param {string} base The address of our routes, ending in a slash.
   * @param {string} visitor The browser's secret, which owns its runs.
   * @param {() => Promise<unknown>} reconnect A mounted app has no routes after a restart, until this is called.
   */
  constructor(base, visitor, reconnect) {
    this.base = base;
    this.visitor = visitor;
    this.reconnect = reconnect;
  }

  /** Resolves to a response that is ours, and is no error. @param {string} path @param {RequestInit} options */
  async request(path, options = {}) {
    let response = await this.#send(path, options);
    if (response.status === 404) {
      await this.reconnect();
      response = await this.#send(path, options);
    }
    // Reconnecting needs a login too, so our routes stay away until there is one. Gradio's own route tells.
    if (response.status === 404 && (await this.#send("../login_check", {})).status === 401) throw new LoggedOut();
    if (!response.ok) throw await errorOf(response);
    return response;
  }

  /** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
  async json(path, options = {}) {
    return arriving((await this.request(path, options)).json());
  }

  /** @param {string} path @param {RequestInit} options */
  async blob(path, options = {}) {
    return arriving((await this.request(path, options)).blob());
  }

  /**
   * Asks a question about a scene, and yields each reply as it comes.
   * @param {string} question @param {object} scene @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<Reply>}
   */
  async *replies(question, scene, signal) {
    const body = JSON.stringify({ ...scene, visitor: this.visitor });
    const response = await this.request(`ask/${question}`, { method: "POST", body, signal });
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await arriving(reader.read()); !chunk.done; chunk = await arriving(reader.read())) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) yield parseReply(line);
    }
    if (unfinished) throw brokenOff();
  }

  /** Loopback may also be a tunnel to another machine, which a round trip shows. */
  async isOnThisMachine() {
    if (!LOOPBACK.includes(new URL(this.base).hostname)) return false;
    return this.#send("ping", { signal: AbortSignal.timeout(LOCAL_ROUND_TRIP) }).then(Boolean, () => false);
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
      throw new Unavailable("The server cannot be reached.");
    }
  }
}

/**
 * As `fetch`, which cannot tell how much it has sent.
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
  // The status of a request that failed is 0, at which this throws.
  return new Response(request.response?.size ? request.response : null, { status: request.status, headers: picture });
}

/** A body that stops on its way is the network's fault. @template T @param {Promise<T>} body */
export async function arriving(body) {
  try {
    return await body;
  } catch {
    throw brokenOff();
  }
}

export const brokenOff = () => new Unavailable("The server broke off its answer.");

/** @param {string} line @returns {Reply} */
function parseReply(line) {
  let reply;
  try {
    reply = JSON.parse(line);
  } catch {
    throw new Unavailable("Something other than vitdemo answered.");
  }
  if (!reply.error) return reply;
  throw reply.busy ? new Unavailable(reply.error) : new Refusal(reply.error, reply);
}

/** A proxy's own error page is never shown. @param {Response} response */
async function errorOf(response) {
  const { status } = response;
  if (status === 401) return new LoggedOut();
  const reply = await response.json().catch(() => null);
  if (typeof reply?.error === "string") {
    return WORTH_ANOTHER_TRY.includes(status) ? new Unavailable(reply.error) : new Refusal(reply.error, reply);
  }
  if (status === 413) return new Refusal("The file is larger than this server, or a proxy in front of it, accepts.");
  return new Unavailable(`The server does not answer as it should (HTTP status ${status}).`);
}
