import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { LiveQuery } from "../../vitdemo/web/core/live-query.js";
import { Transport } from "../../vitdemo/web/core/transport.js";
import { Refusal, Unavailable } from "../../vitdemo/web/viewer/errors.js";

/** All the replies to a question, from a server that gives these responses in turn. */
async function repliesFrom(responses, reconnect = async () => {}) {
  globalThis.fetch = async () => responses.shift()();
  const replies = [];
  for await (const reply of new Transport("/", "secret", reconnect).replies("show", {})) replies.push(reply);
  return replies;
}

const answer =
  (body, status = 200) =>
  () =>
    new Response(body, { status });

test("lines are whole however the bytes are cut", async () => {
  const bytes = new TextEncoder().encode('{"label": "猫"}\n{"maps": [1]}\n');
  const body = new ReadableStream({
    start(stream) {
      for (const byte of bytes) stream.enqueue(Uint8Array.of(byte));
      stream.close();
    },
  });
  assert.deepEqual(await repliesFrom([answer(body)]), [{ label: "猫" }, { maps: [1] }]);
});

test("each failure is a refusal or worth another try, and never shows a proxy's page", async () => {
  const cases = [
    [answer('{"error": "No such model.", "about": "model"}\n'), Refusal, /No such model/],
    [answer('{"error": "Busy.", "busy": true}\n'), Unavailable, /Busy/],
    [answer('{"error": "Too large."}', 413), Refusal, /Too large/],
    [answer("<html>413</html>", 413), Refusal, /proxy/],
    [answer("<html>Bad Gateway</html>", 502), Unavailable, /502/],
    [answer("<html>Log in to the wifi</html>\n"), Unavailable, /not from vitdemo/],
    [answer('{"maps": ['), Unavailable, /connection broke/],
    [() => Promise.reject(new TypeError("Failed to fetch")), Unavailable, /cannot be reached/],
  ];
  for (const [response, kind, message] of cases) {
    await assert.rejects(
      repliesFrom([response]),
      (error) => error instanceof kind && message.test(error.message) && !error.message.includes("<"),
    );
  }
});

test("a server that has lost our routes is connected to again", async () => {
  const responses = [answer("", 404)];
  assert.deepEqual(await repliesFrom(responses, async () => responses.push(answer("{}\n"))), [{}]);
});

/** A query whose requests the test answers by hand. */
function queryByHand(options = {}) {
  const asked = [];
  const shown = [];
  const query = new LiveQuery({
    load: (request, signal) => new Promise((resolve, reject) => asked.push({ request, signal, resolve, reject })),
    onChange: () => shown.push(query.answer),
    ...options,
  });
  return { query, asked, shown };
}

test("only the last wish is sent, and the reply to an earlier one is dropped", async () => {
  const { query, asked, shown } = queryByHand();
  for (const request of ["a", "b", "c"]) query.want(request);
  asked[0].resolve("A");
  await sleep(0);
  asked[1].resolve("C");
  await sleep(0);
  assert.deepEqual([asked.map(({ request }) => request), shown, query.isBusy], [["a", "c"], ["C"], false]);
});

test("a slow request does not hold up the next, even if it answers later", async () => {
  const { query, asked, shown } = queryByHand();
  query.want("a");
  query.want("b");
  await sleep(400);
  asked[1].resolve("B");
  asked[0].resolve("A");
  await sleep(0);
  assert.deepEqual([asked[0].signal.aborted, shown], [true, ["B"]]);
});

test("going back to what is shown needs no request", async () => {
  const { query, asked } = queryByHand();
  query.want("a");
  asked[0].resolve("A");
  await sleep(0);
  query.want("b");
  assert.deepEqual([query.answer, query.latest.answer], [null, "A"]);
  query.want("a");
  assert.deepEqual([query.answer, query.isBusy, asked.length], ["A", false, 2]);
});

test("an unavailable server is asked again, and a refusal is final", async () => {
  const refusals = [];
  const { query, asked } = queryByHand({ onRefusal: ({ message }) => refusals.push(message) });
  query.want("a");
  asked[0].reject(new Unavailable("Later."));
  await sleep(350);
  assert.ok(query.isBusy);
  asked[1].reject(new Refusal("No."));
  await sleep(600);
  assert.deepEqual([refusals, asked.length, query.isBusy], [["No."], 2, false]);
});
