"""Every field of every request has a bound, and what is past a limit is refused with its cause."""

import json
import sys

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.requests import Request

from benchmarks import refusals
from benchmarks.harness import API, APP, ask, http, server
from tests.helpers import VISITOR
from tests.helpers.hosts import run_async
from vitdemo import InputError
from vitdemo.app import api, limits, viewer
from vitdemo.app.protocol.forms import read_form
from vitdemo.app.protocol.parsing import check_json_size, parse
from vitdemo.app.routes import QUESTIONS
from vitdemo.app.services.training.run_requests import TrainingRequest
from vitdemo.app.tabs import review

SCENE = {"picture": "dog", "model": "vit-ti16", "patch_size": 56}
REQUESTS = {
    **{question.request_type: SCENE for question in QUESTIONS.values()},
    **{question.request_type: {"folder": "a", "model": "b"} for question in review.QUESTIONS.values()},
    TrainingRequest: {"kind": "train", "title": "a", "data": "shapes"},
    api._Arguments: {},
    api._Options: {},
    viewer.ViewerCall: {"question": "show", "scene": SCENE},
}
SMALL = {"string": "a", "integer": 0, "number": 0, "boolean": True}
TOO_LARGE = {"string": "a" * (limits.REQUEST_LETTERS + 1), "integer": 10**200, "number": float("inf")}


def smallest(schema, definitions, integer=0):
    schema = definitions[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    if "prefixItems" in schema:
        return [smallest(item, definitions, integer) for item in schema["prefixItems"]]
    if "properties" not in schema:
        return (SMALL | {"integer": integer})[schema["type"]]
    return {name: smallest(schema["properties"][name], definitions) for name in schema.get("required", ())}


def variations(schema, definitions, values, length=0):
    """For each place in a JSON schema, a value that has one of `values` there, or a list or dict of this length."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].split("/")[-1]]
    for option in schema.get("anyOf", ()):
        yield from variations(option, definitions, values, length)
    if schema.get("type") in values:
        yield values[schema["type"]]
    for name, field in schema.get("properties", {}).items():
        for value in variations(field, definitions, values, length):
            yield ({"model": SCENE["model"]} if "model" in schema.get("required", ()) else {}) | {name: value}
    for item in schema.get("prefixItems", ())[:1]:
        yield from ([value] * len(schema["prefixItems"]) for value in variations(item, definitions, values, length))
    if item := schema.get("items"):
        yield from ([value] for value in variations(item, definitions, values, length))
        # The entries differ, since a switch that is named twice counts once.
        yield from [[smallest(item, definitions, place) for place in range(length)]] if length else ()
    if isinstance(item := schema.get("additionalProperties"), dict):
        yield from ({"a": value} for value in variations(item, definitions, values, length))
        yield from [dict.fromkeys(map(str, range(length)), 0), {values["string"]: 0}] if length else ()


def merged(sound, changes):
    """A sound request, with these changes at any depth."""
    return sound | {
        name: merged(sound[name], value) if isinstance(sound.get(name), dict) else value
        for name, value in changes.items()
    }


@pytest.mark.parametrize("kind", REQUESTS, ids=lambda kind: kind.__name__)
def test_every_field_refuses_a_long_text_a_long_list_and_a_huge_number(kind):
    parse(kind, json.dumps(REQUESTS[kind]))
    schema = kind.model_json_schema()
    all_changes = list(variations(schema, schema.get("$defs", {}), TOO_LARGE, length=1500))
    needs_a_bound = {name for name, field in schema["properties"].items() if field.get("type") != "boolean"}
    assert {name for changes in all_changes for name in changes} >= needs_a_bound
    for changes in all_changes:
        with pytest.raises(InputError) as refusal:
            parse(kind, json.dumps(merged(REQUESTS[kind], changes)))
            pytest.fail(f"This was accepted: {str(changes)[:100]}")
        assert len(str(refusal.value)) < 200


@pytest.mark.parametrize("kind", REQUESTS, ids=lambda kind: kind.__name__)
def test_every_request_refuses_an_unknown_key_at_any_depth(kind):
    nested = [{name: {"colour": 1}} for name in ("view", "edits") if name in kind.model_fields]
    for changes in [{"colour": 1}, *nested]:
        with pytest.raises(InputError, match="colour is wrong"):
            parse(kind, json.dumps(REQUESTS[kind] | changes))


@pytest.mark.parametrize("number", [-1, 2**70])
def test_no_number_in_a_scene_makes_the_server_fail(client, number):
    for question in ("show", "inside", "maps_of_layer", "maps_of_patch"):
        schema = QUESTIONS[question].request_type.model_json_schema()
        for changes in variations(schema, schema["$defs"], {"integer": number, "number": number}):
            assert "failed" not in ask(client, question, **merged(SCENE, changes)).get("error", ""), (question, changes)


def count_values(value):
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(count_values, value.values()))
    return 1 + sum(map(count_values, value)) if isinstance(value, list) else 1


TRICKY_TEXT = st.text('a"\\,[{}]: \né')
JSON = st.recursive(
    st.none() | st.floats() | TRICKY_TEXT, lambda inner: st.lists(inner) | st.dictionaries(TRICKY_TEXT, inner)
)


@given(JSON, st.sampled_from([None, 1]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_values_are_counted_exactly_without_parsing(value, indent, encoding):
    text = json.dumps(value, indent=indent, ensure_ascii=False).encode(encoding)
    check_json_size(text, count_values(value))
    with pytest.raises(InputError, match="values"):
        check_json_size(text, count_values(value) - 1)


def test_the_largest_scene_that_the_page_makes_is_within_the_bounds():
    largest = {
        "phrases": ["😀" * limits.PHRASE_LETTERS] * limits.PHRASES,
        "edits": {"erased": list(range(1400)), "neurons": [[0, index] for index in range(limits.SWITCHES)]},
        "colours_before": "AAAA" * 2 * 1400,
    }
    assert len(parse(QUESTIONS["show"].request_type, json.dumps(SCENE | largest)).colours_before) == 3 * 2 * 1400


def test_the_apis_arguments_and_the_pages_questions_are_refused_with_their_cause(app):
    with http(app.url, headers=VISITOR) as client:
        for case in (*refusals.questions(), *refusals.api_calls()):
            refusals.check(case, case.send(client))


def test_a_folder_or_a_zip_of_too_many_files_is_not_kept(client, app):
    count = limits.FOLDER_FILES + 1
    for query, body in (("?zip", refusals.long_listing(count)), ("", json.dumps([["a/b", 0]] * count) + "\n")):
        before = set(app.folder.glob("vitdemo-*/folder-*"))
        assert "30,000 files" in client.post(f"{API}/folders/new{query}", content=body).text
        assert set(app.folder.glob("vitdemo-*/folder-*")) <= before


def test_the_files_of_a_form_go_to_the_disk_past_a_total_and_arrive_whole(monkeypatch):
    monkeypatch.setattr(limits, "FORM_MEMORY", 250_000)
    contents = [bytes([number]) * 100_000 for number in range(6)]
    sent = httpx.Request("POST", "http://unused", files=[("0", content) for content in contents])
    parts = [{"type": "http.request", "body": part, "more_body": True} for part in sent.stream]
    messages = iter([*parts, {"type": "http.request"}])

    async def receive():
        return next(messages)

    async def read():
        headers = [(b"content-type", sent.headers["content-type"].encode())]
        async with read_form(Request({"type": "http", "headers": headers}, receive)) as form:
            return [(file._in_memory, await file.read()) for file in form.getlist("0")]

    assert run_async(read()) == list(zip([True] * 3 + [False] * 3, contents, strict=True))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's peak of memory from /proc")
def test_whatever_is_past_a_limit_is_refused_in_bounded_memory():
    """It has a server of its own, because work that other tests left behind would count as its memory."""
    with server(*APP, "--model", refusals.MODEL) as app, http(app.url, headers=VISITOR) as client:
        ask(client, "show", model=refusals.MODEL)
        idle = refusals.memory(app, "VmRSS")
        for case in refusals.cases():
            _, megabytes = refusals.measure(app, client, case, idle)
            assert megabytes < 500, case.name
