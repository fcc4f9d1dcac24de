import assert from "node:assert/strict";
import { test } from "node:test";
import { ReplyCache } from "../../vitdemo/web/core/reply-cache.js";
import { retryIfExpired, Upload } from "../../vitdemo/web/pictures/upload.js";
import { Refusal, Unavailable, UploadExpired } from "../../vitdemo/web/viewer/errors.js";
import { retry } from "../../vitdemo/web/viewer/retry.js";

const failing =
  (...errors) =>
  async () => {
    if (errors.length) throw errors.shift();
    return "answer";
  };

test("only an unavailable server is tried again, and not after an abort", async () => {
  assert.equal(await retry(failing(new Unavailable(), new Unavailable()), { firstPause: 1 }), "answer");
  await assert.rejects(retry(failing(new Refusal("No.")), { firstPause: 1 }), Refusal);
  const controller = new AbortController();
  const options = { firstPause: 1, signal: controller.signal, onWait: () => controller.abort() };
  await assert.rejects(retry(failing(new Unavailable()), options), { name: "AbortError" });
});

test("requests that find an upload expired share one new upload, and give up if that expires too", async () => {
  let uploads = 0;
  const upload = new Upload(async () => ({ name: `copy ${++uploads}` }));
  const ask = (kept) =>
    retryIfExpired(() =>
      upload.use(async (name) => (name === kept ? name : Promise.reject(new UploadExpired("Gone.")))),
    );
  assert.deepEqual(await Promise.all([ask("copy 2"), ask("copy 2")]), ["copy 2", "copy 2"]);
  await assert.rejects(ask("none"), UploadExpired);
  assert.equal(uploads, 3);
});

test("a refused file is sent only once, and one that met an unavailable server is sent again", async () => {
  for (const [Failure, expected] of [
    [Refusal, 1],
    [Unavailable, 2],
  ]) {
    let uploads = 0;
    const upload = new Upload(() => Promise.reject(new Failure(`failure ${++uploads}`)));
    await assert.rejects(upload.ensureUploaded(), Failure);
    await new Promise(setImmediate);
    await assert.rejects(upload.ensureUploaded(), Failure);
    assert.equal(uploads, expected);
  }
});

test("the cache evicts old replies and failures, but never a talk's", async () => {
  const cache = new ReplyCache();
  cache.pin("show", "talk", ["pinned"]);
  for (let request = 0; request < 1000; request++) cache.add("show", request, [request]);
  cache.add("show", "failing", Promise.reject(new Unavailable()));
  await null;
  const found = ["talk", 0, 999, "failing"].map((request) => cache.get("show", request));
  assert.deepEqual(found, [["pinned"], undefined, [999], undefined]);
});
