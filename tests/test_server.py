"""The HTTP API, and what keeps a shared host safe."""

import asyncio
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from gradio.utils import get_function_description
from gradio_client import Client, handle_file
from PIL import Image
from starlette.exceptions import HTTPException

import vitdemo
from benchmarks.harness import API, ask, call, explain_over_http
from tests.helpers import DOG, FORMAT_1, PAIR, close, model
from tests.helpers.hosts import run_async
from vitdemo.app import limits
from vitdemo.app.request_limits import RequestLimits
from vitdemo.app.services.storage.api_files import ApiFiles
from vitdemo.app.services.storage.picture_store import EXAMPLE_PHRASES, EXAMPLES_FOLDER
from vitdemo.explaining.kinds import KINDS
from vitdemo.maps.class_maps import CLASS_MAPS

ANN, BEN = ({"X-Visitor": letter * 20} for letter in "ab")


def test_explain_through_gradios_client(app):
    answer = Client(app.url, verbose=False, analytics_enabled=False).predict(
        handle_file(PAIR), "vit-ti16", 32, api_name="/explain"
    )
    expected = vitdemo.explain(model("vit-ti16", "auto"), PAIR, 32).to_dict()
    assert answer.keys() == {"file", *expected} and (answer["file"], answer["grid"]) == (PAIR.name, [5, 10])
    assert answer["predictions"][0] == pytest.approx(expected["predictions"][0], abs=0.01)


def test_any_map_as_numbers_as_a_picture_and_tested(app):
    api, picture = Client(app.url, verbose=False, analytics_enabled=False), handle_file(PAIR)
    explanation = vitdemo.explain(model("vit-ti16", "auto"), PAIR, 32)
    for kind in KINDS:
        target = "tabby" if kind in CLASS_MAPS else None
        answer = api.predict(picture, "vit-ti16", 32, kind, target, api_name="/compute_map")["map"]
        close(torch.tensor(answer["values"]), vitdemo.View(kind, target=target).maps(explanation)[-1], 1e-3)
    options = {"layer": 2, "head": 1, "patch": 7, "erased": [3]}
    answer = api.predict(picture, "vit-ti16", 32, options=options, api_name="/compute_map")
    close(
        torch.tensor(answer["map"]["values"]), explanation.edited(vitdemo.Edits(erased=(3,))).attention(2, 1, 7), 1e-3
    )
    options = {"fine": True, "against": "goldfish", "adapted": False}
    answer = api.predict(picture, "vit-ti16", 56, target="tabby", options=options, api_name="/compute_map")["map"]
    bare = vitdemo.explain(explanation.model, PAIR, 56, adapted=False)
    close(torch.tensor(answer["values"]), bare.class_map("tabby", fine=True, against="goldfish"), 1e-2)
    assert api.predict(picture, "vit-ti16", 56, target=0, api_name="/compute_map")["map"]["class"]["index"] == 0
    assert api.predict(picture, "resnet50", api_name="/compute_map")["map"]["kind"] == "class"
    assert Image.open(api.predict(picture, "vit-ti16", target="goldfish", api_name="/draw_map")).size == (1920, 1080)
    tested = api.predict(picture, "vit-ti16", 32, target="goldfish", api_name="/test_map")
    assert tested["gap"] == pytest.approx(explanation.deletion_curves(explanation.class_map(1), 1).gap, abs=0.01)
    assert api.predict("tabby", api_name="/search_classes") == [{"index": 281, "label": "tabby cat"}]
    assert api.predict(api_name="/list_models")["default"] == "vit-s16"
    for wrong, cause in (
        ({"options": '{"colour": 1}'}, "no option"),
        ({"kind": "x"}, "chefer"),
        ({"options": "["}, "JSON"),
        ({"kind": "rollout", "options": {"head": 1}}, "takes no head"),
    ):
        with pytest.raises(Exception, match=cause):
            api.predict(picture, **wrong, api_name="/compute_map")


def test_every_endpoint_and_parameter_is_described(client):
    endpoints = client.get("/gradio_api/info").json()["named_endpoints"]
    assert [each["parameter_name"] for each in endpoints["/explain"]["parameters"]] == ["image", "model", "patch_size"]
    for handler in vitdemo.create_app().fns.values():
        description, parameters, _ = get_function_description(handler.fn)
        assert description.endswith(".") and description == endpoints[f"/{handler.api_name}"]["description"]
        listed = [each["parameter_name"] for each in endpoints[f"/{handler.api_name}"]["parameters"]]
        assert [name for name, words in parameters.items() if words] == listed


@pytest.mark.parametrize("path", [f"{API}/runs/new", f"{API}/ask/show", "/gradio_api/upload"])
def test_calls_from_other_pages_are_refused(client, path):
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}):
        assert client.post(path, headers=ANN | headers).status_code == 403
        assert client.options(path, headers=headers | {"Access-Control-Request-Method": "POST"}).status_code == 403


def test_an_upload_that_stalls_or_trickles_is_dropped_and_frees_its_room(monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(limits, "ARRIVING_FILES", 3 * limits.MB)

    async def read(scope, receive, send):
        while (await receive())["more_body"]:
            pass

    async def upload(guard, pause):
        parts = iter([(0, 2 * limits.MB), *[(pause, 10)] * 10])

        async def receive():
            seconds, size = next(parts, (0, 0))
            await asyncio.sleep(seconds)
            return {"type": "http.request", "body": bytes(size), "more_body": size > 0}

        await guard({"type": "http", "method": "POST", "path": f"{API}/pictures", "headers": []}, receive, None)

    async def one_after_another():
        guard = RequestLimits(read, None)
        for pause in (60, 0.1):
            with pytest.raises(HTTPException, match="stalled"):
                await upload(guard, pause)
        await upload(guard, 0)

    run_async(one_after_another())


def test_visitors_at_once_each_get_their_own(client):
    files = [(EXAMPLES_FOLDER / f"{name}.jpg").read_bytes() for name in EXAMPLE_PHRASES]
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda file: explain_over_http(client, file, "vit-s16", None), files))
    assert [answer["predictions"][0]["label"] for answer in answers] == [
        vitdemo.explain(model("vit-s16", "auto"), file).prediction().label for file in files
    ]


def test_bad_requests_name_the_cause_and_the_app_goes_on(client):
    assert "SVG" in explain_over_http(client, b"<svg/>", "vit-s16", 16)["error"]
    assert "8, 14, 16" in explain_over_http(client, DOG.read_bytes(), "vit-s16", 9)["error"]
    assert "view.layer" in ask(client, "show", view={"layer": "x"})["error"]
    assert "0 to 195" in ask(client, "show", edits={"erased": [196]})["error"]
    assert "shuffle" in ask(client, "show", edits={"shuffle": 10**30})["error"]
    assert client.post(f"{API}/ask/show", content=bytes(limits.REQUEST_BODY + 1)).status_code == 413
    assert ask(client, "show")["classes"][0]["label"] == "golden retriever"


def test_no_visitor_names_a_path_or_a_url(client, app):
    for name in (str(FORMAT_1), "hf-hub:timm/x", "run-../..", "resnet18"):
        assert "error" in ask(client, "show", model=name, visitor="a" * 20)
        assert "no model" in explain_over_http(client, DOG.read_bytes(), name, None)["error"]
    assert "error" in ask(client, "show", picture=str(DOG))
    for path in (str(DOG), "http://photos.invalid/dog.jpg"):
        file = {"path": path, "url": path, "meta": {"_type": "gradio.FileData"}}
        for data in ((file, "vit-s16", 16), (None, file, 16), (None, "vit-s16", file)):
            assert "predictions" not in json.dumps(call(client, "explain", *data))
    assert not (app.folder / "fetched").exists()
    job = {"kind": "train", "title": "x", "data": str(EXAMPLES_FOLDER)}
    assert "no data" in client.post(f"{API}/runs/new", headers=ANN, data={"job": json.dumps(job)}).text


def test_uploads_cannot_be_read_back_and_are_dropped(client, tmp_path, monkeypatch):
    [path] = client.post("/gradio_api/upload", files={"files": DOG.read_bytes()}).json()
    assert client.get(f"/gradio_api/file={path}").status_code == 403
    name = client.post(f"{API}/pictures", content=DOG.read_bytes()).headers["X-Picture"]
    assert "classes" in ask(client, "show", picture=name)
    client.delete(f"{API}/pictures/{name}")
    assert ask(client, "show", picture=name)["expired"]
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    files = ApiFiles()
    old, new = (files.add_result(b"figure", "png") for _ in range(2))
    os.utime(old.parent, (0, 0))
    files.sweep()
    assert (old.exists(), new.exists()) == (False, True)
    files.close()
    assert not list(tmp_path.iterdir())


def test_a_run_is_its_owners_alone(client, tmp_path):
    with open(shutil.make_archive(tmp_path / "run", "zip", FORMAT_1), "rb") as file:  # noqa: PTH123
        name = client.post(f"{API}/runs/new", headers=ANN, files={"run": file}).json()["name"]
    assert [run["name"] for run in client.get(f"{API}/runs", headers=ANN).json()] == [name]
    assert {each["label"] for each in ask(client, "show", model=name, visitor="a" * 20)["classes"]} == {
        "rouge",
        "青",
    }
    assert client.get(f"{API}/runs", headers=BEN).json() == []
    assert "no such run" in ask(client, "show", model=name, visitor="b" * 20)["error"]
    for method, path in (("GET", ""), ("GET", "/zip"), ("POST", "/stop"), ("DELETE", "")):
        assert client.request(method, f"{API}/runs/{name}{path}", headers=BEN).status_code == 400
    assert client.delete(f"{API}/runs/{name}", headers=ANN).status_code == 204
    assert client.post(f"{API}/runs/new", headers=ANN, files={"run": b"junk"}).status_code == 400


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"minutes": 60}, "minutes"),
        ({"changes": {"depth": 10**9}}, "too large"),
        ({"changes": {"patch_size": 1}}, "more memory"),
        ({"changes": {"image_size": 4096}}, "no setting"),
        ({"changes": {"width": "x"}}, "cannot be"),
        ({"kind": "finetune", "model": "vit-l16"}, "too large"),
        ({"kind": "finetune", "model": "vit-b8", "method": "full"}, "more memory"),
    ],
)
def test_training_is_bounded(client, job, cause):
    refusal = client.post(
        f"{API}/runs/new",
        headers=BEN,
        data={"job": json.dumps({"kind": "train", "title": "x", "data": "shapes", **job})},
    )
    assert refusal.status_code == 400 and cause in refusal.text
