import assert from "node:assert/strict";
import { test } from "node:test";
import { setGlossary, splitAtTerms } from "../../vitdemo/web/viewer/glossary.js";

const term = (name, also = [], only_with = []) => ({ name, also, only_with, definition: "" });
setGlossary([term("token"), term("class token", ["[CLS]"]), term("key", [], ["query"]), term("ViT"), term("layer")]);

const marked = (text, explained = new Set()) =>
  splitAtTerms(text, explained)
    .map((piece) => (typeof piece === "string" ? piece : `<${piece.text}>`))
    .join("");

test("a term is marked once in a passage, and a longer term hides a shorter one", () => {
  const explained = new Set();
  assert.equal(marked("Class tokens, a class token.", explained), "<Class tokens>, a class token.");
  assert.equal(marked("[CLS] is a token among tokens.", explained), "[CLS] is a <token> among tokens.");
  assert.equal(marked("[CLS] is a token’s name."), "<[CLS]> is a <token>’s name.");
});

test("only whole words are marked, and an everyday word only in its technical sense", () => {
  assert.equal(
    marked("ViT-S/16 is a multi-layer player. Press a key."),
    "ViT-S/16 is a multi-layer player. Press a key.",
  );
  assert.equal(marked("A query meets a key."), "A query meets a <key>.");
});

test("a term is marked where a letter of another script touches it", () => {
  assert.equal(marked("每个token有多少个数字"), "每个<token>有多少个数字");
  assert.equal(marked("ה-token الـlayer"), "ה-<token> الـ<layer>");
});
