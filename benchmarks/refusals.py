"""How long the app takes to refuse what is past a limit, and how much its peak of memory rises. Linux only.

python -m benchmarks.refusals
"""

import base64
import io
import json
import re
import struct
import time
import zipfile
import zlib
from collections.abc import Callable
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

from benchmarks.common import row
from benchmarks.harness import API, APP, ROOT, ask, call, http, server
from vitdemo.app import limits
from vitdemo.app.limits import MB

RUN = ROOT / "tests/fixtures/run-format-1"
VISITOR = {"X-Visitor": "v" * 20}
MODEL = "vit-ti16"
LONG = "x" * 900_000
TOO_LARGE = "limit of|Too Large"


class Case(NamedTuple):
    name: str
    cause: str  # a pattern that the refusal must match
    send: Callable  # takes a client, and returns the text of the reply


def post(path, content=None, files=None, data=None):
    """Bytes are sent as from a file, since httpx is very slow to send hundreds of megabytes in one piece."""

    def as_file(part):
        return io.BytesIO(part) if isinstance(part, bytes) else part

    parts = [(name, as_file(part)) for name, part in (files.items() if isinstance(files, dict) else files or ())]
    url = path if path.startswith("/") else f"{API}/{path}"
    return lambda client: client.post(url, content=as_file(content), files=parts, data=data).text


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def empty_files(names):
    return zipped(dict.fromkeys(names, b""), zipfile.ZIP_STORED)


def long_listing(count, name="a/1.jpg", stated_size=0):
    """A zip that lists one file so many times."""
    one = empty_files([name])
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    listing = (one[start : start + 24] + struct.pack("<L", stated_size) + one[start + 28 : end]) * count
    return one[:start] + listing + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(listing), start, 0)


def changed_run(classes=2, weights=None, record=None, **model):
    files = {path.name: path.read_bytes() for path in RUN.iterdir()}
    config = json.loads(files["config.json"])
    config["model"] |= {"classes": classes, **model}
    config["classes"] = [f"class {number}" for number in range(classes)]
    files["config.json"] = json.dumps(config | (record or {}), separators=(",", ":"))
    return zipped(files | ({config["files"]["weights"]: weights} if weights else {}))


def png_chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def empty_png(width, height, chunks=b""):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + png_chunk(b"IDAT")


def jpeg(width, height, comments=0):
    """Its header states this size, after so many empty comments."""
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "JPEG")
    content = file.getvalue()
    at = content.index(b"\xff\xc0") + 5
    return (
        content[:2] + b"\xff\xfe\0\2" * comments + content[2:at] + struct.pack(">HH", height, width) + content[at + 4 :]
    )


def empty_tiff(side, dtype):
    """Its header states this size."""
    tifffile.imwrite(file := io.BytesIO(), np.zeros((16, 16), dtype))
    content = file.getvalue()
    for tag in (256, 257):
        content = content.replace(struct.pack("<HHII", tag, 4, 1, 16), struct.pack("<HHII", tag, 4, 1, side))
    return content


def pictures():
    def case(name, cause, content):
        return Case(name, cause, post("pictures", content=content))

    yield case("A PNG of 60,000,000 × 4", "pixels long", empty_png(60_000_000, 4))
    yield case("A PNG of 17,000 × 17,000", "megapixels", huge := empty_png(17_000, 17_000))
    yield case("The same in a file of 199 MB", "megapixels", huge + bytes(199 * MB))
    yield case(
        "The same after 4 million chunks", "more parts", empty_png(17_000, 17_000, png_chunk(b"abCd") * 4_000_000)
    )
    yield case("A JPEG that large, after 10 million comments", "more parts", jpeg(17_000, 17_000, 10_000_000))
    yield case("A TIFF that large", "megapixels", empty_tiff(17_000, "u1"))
    yield case("A TIFF of 1.8 GB when decoded", "1 GB when decoded", empty_tiff(15_000, "f8"))
    yield case("A picture of 201 MB", TOO_LARGE, bytes(201 * MB))
    yield case("The same with no stated length", TOO_LARGE, repeat(bytes(MB), 201))
    yield Case("An API upload of 201 MB", TOO_LARGE, post("/gradio_api/upload", files={"files": bytes(201 * MB)}))
    yield Case("An API upload of 1,001 files", "Too many", post("/gradio_api/upload", files=[("files", b"x")] * 1001))


def questions():
    def case(name, cause, question="show", **scene):
        subject = {"folder": "x"} if question == "report" else {"picture": "dog"}
        body = json.dumps({**subject, "model": MODEL, **scene}, separators=(",", ":"))
        return Case(name, cause, post(f"ask/{question}", content=body))

    yield case("A question of over 1 MB", TOO_LARGE, "search", search="x" * MB)
    yield case("A question with a long format", "1000 characters", "export", export=LONG)
    yield case("A question with a long class name", "1000 characters", view={"kind": "class", "target": LONG})
    yield case("A question that erases 400,000 patches", "values", edits={"erased": [0] * 400_000})
    yield case("A question with 300,000 wrong values", "values", edits={"erased": [""] * 300_000})
    yield case("A question with a number of 4,000 digits", "digits", "inside", step=10**4000)
    yield case("101 phrases", "100 items", phrases=["a"] * 101)
    yield case("A phrase of 101 letters", "100 characters", phrases=["a" * 101])
    yield case("A review's question with 300,000 classes", "values", "report", targets=[0] * 300_000)


def api_calls():
    def case(name, cause, endpoint, *data):
        return Case(name, cause, lambda client: json.dumps(call(client, endpoint, *data)))

    def with_options(options):
        return "compute_map", None, MODEL, None, None, None, options

    yield case("An API call with long words", "200 characters", "search_classes", LONG, MODEL)
    yield case("An API call with a long class", "1000 characters", "compute_map", None, MODEL, None, None, LONG, None)
    yield case("An API call with 200,000 lists", "values", *with_options([[]] * 200_000))
    yield case("The same as text", "values", *with_options(json.dumps({"erased": [[]] * 200_000})))
    yield case("Options that nest 5,000 deep", "JSON object", *with_options("[" * 5000))
    phrases = {"classes": ",".join(map(str, range(100_000)))}
    yield case("100,000 phrases in one text", "values", *with_options(phrases))
    joining = {"data": [], "fn_index": 0, "session_hash": LONG}
    yield Case(
        "A long session name", "session_hash", lambda client: client.post("/gradio_api/queue/join", json=joining).text
    )


def talks():
    def case(name, cause, **fields):
        talk = {"vitdemo_talk": 1, "scenes": [{"title": "a", "query": ""}], **fields}
        return Case(name, cause, post("talk", content=json.dumps(talk, separators=(",", ":"))))

    def photo(content):
        return {"own:a": base64.b64encode(content).decode()}

    refused = "talk"
    yield case("A talk of 51 MB", TOO_LARGE, photos={"own:a": "x" * 51 * MB})
    yield case("A talk of 101 scenes", refused, scenes=[{"title": "a", "query": ""}] * 101)
    yield case("A talk of 15 million empty scenes", refused, scenes=[{}] * 15_000_000)
    yield case("A talk with a title of 49 MB", refused, scenes=[{"title": "a" * 49 * MB, "query": ""}])
    yield case("A talk with a photo’s name of 49 MB", refused, photos={"own:😀" + "a" * 49 * MB: ""})
    yield case("A talk with 1.2 million photos", refused, photos=dict.fromkeys(range(1_200_000), 0))
    yield case("A talk with a photo of 80 megapixels", "megapixels", photos=photo(jpeg(8000, 10_000)))
    yield case("The same after 9 million comments", "megapixels", photos=photo(jpeg(8000, 10_000, 9_000_000)))
    slow_headers = {f"own:{number}": photo(jpeg(8, 8, 90_000))["own:a"] for number in range(49)}
    yield case("A talk of 50 photos with 90,000 comments each", "damaged", photos=slow_headers | photo(b""))
    yield case("A talk with a list of 16 million notes", refused, notes=[[]] * 16_000_000)


def training():
    def case(name, cause, files=None, fields=None, **changes):
        job = {"job": json.dumps({"kind": "train", "title": "x", "data": "zip", **changes})}
        return Case(name, cause, post("runs/new", data=job | (fields or {}), files=files or {"zip": b""}))

    most = limits.TRAINING_ZIP_FILES
    yield case("A zip that lists 3 million files", "files", {"zip": long_listing(3_000_000)})
    yield case("A zip that lists 199,000 files", "files", {"zip": long_listing(199_000)})
    yield case("A zip with 60 MB of names", "longer names", {"zip": long_listing(1000, "a" * 60_000)})
    yield case("A zip that unpacks to 30 GB", "8 GB", {"zip": long_listing(10, stated_size=3 * 2**30)})
    many = empty_files(f"{number % 101}/{number}.jpg" for number in range(most))
    yield case(f"A zip of 101 classes and {most:,} files", "100 classes", {"zip": many})
    yield case("A zip with folders 17 deep", "16 deep", {"zip": empty_files(["a/" * 17 + "1.jpg"])})
    yield case("1,001 pictures of 500 KB", "Too many files", [("0", bytes(500_000))] * 1001, data="classes")
    yield case("A job with 100 fields of 900 KB", "Too many fields", fields=dict.fromkeys(map(str, range(100)), LONG))
    yield case("A job with 101 classes", "100 items", classes=["a"] * 101)
    yield case("A job with 50,000 settings", "values", changes=dict.fromkeys(range(50_000), 1))
    yield case("A job of an hour", "minutes", minutes=60)
    yield case("A job with a billion layers", "too large", data="shapes", changes={"depth": 10**9})


def runs():
    def case(name, cause, run):
        return Case(name, cause, post("runs/new", files={"run": run}))

    yield case("A run of 501 MB", TOO_LARGE, bytes(501 * MB))
    yield case("A run that lists 3 million files", "1,000 files", long_listing(3_000_000))
    wide = changed_run(image_size=518, patch_size=14, mlp_ratio=300_000)
    yield case("A run with an MLP of 2.4 million units", "too large", wide)
    yield case("A run with 50,000 classes", "too large", changed_run(classes=50_000))
    yield case("A run with 450 MB of false weights", "larger than its model", changed_run(weights=bytes(450 * MB)))
    yield case("A run with a config.json of 9 MB", "8 MB", changed_run(record={"title": "x" * 9 * MB}))
    yield case("A run with 2.5 million empty saves", "values", changed_run(record={"history": [{}] * 2_500_000}))
    yield case("A run with 240,000 empty saves", "not a valid run", changed_run(record={"history": [{}] * 240_000}))
    yield case("A run with 240,000 wrong layers", "not a valid run", changed_run(head_layers=[""] * 240_000))


def folders():
    def listed(names):
        return post("folders/new", content=json.dumps([[name, 0] for name in names]) + "\n")

    most = limits.FOLDER_FILES
    yield Case(
        "A zip of 199,000 empty files to review", "files", post("folders/new?zip", content=long_listing(199_000))
    )
    names = [f"a/{number}.jpg" for number in range(most)]
    yield Case(f"A zip of {most:,} pictures", "10,000 pictures", post("folders/new?zip", content=empty_files(names)))
    yield Case(f"A folder of {most:,} pictures", "10,000 pictures", listed(names))
    yield Case("A folder of 199,000 empty files", "files", listed(["a/b"] * 199_000))
    yield Case("A folder with a path of 9 MB", "paths", listed(["a/" * 4_500_000]))
    yield Case("A folder with a path of 2 million folders", "16 deep", listed(["a/" * 2_000_000]))


def cases():
    return chain(pictures(), questions(), api_calls(), talks(), training(), runs(), folders())


def check(case, reply):
    assert re.search(case.cause, reply) and len(reply) < 1000, f"{case.name}: {reply[:1000]}"


def memory(running, kind):
    """The server's memory in MB: "VmRSS" for now, and "VmHWM" for its peak."""
    return int(re.search(rf"{kind}:\s+(\d+)", Path(f"/proc/{running.process.pid}/status").read_text())[1]) / 1024


def measure(running, client, case, idle):
    """Returns the seconds that the refusal took, with the upload, and the server's peak of memory above `idle`.

    `idle` is its memory before the first case, since a later one may reuse what an earlier one has freed.
    """
    Path(f"/proc/{running.process.pid}/clear_refs").write_text("5")  # forget the peak so far
    start = time.perf_counter()
    reply = case.send(client)
    seconds = time.perf_counter() - start
    check(case, reply)
    return seconds, memory(running, "VmHWM") - idle


def main():
    with server(*APP, "--model", MODEL) as running, http(running.url, headers=VISITOR) as client:
        ask(client, "show", model=MODEL)
        row("what", "seconds, with the upload", "MB")
        results, idle = [], memory(running, "VmRSS")
        for case in cases():
            results.append(measure(running, client, case, idle))
            row(case.name, f"{results[-1][0]:.2f}", f"{results[-1][1]:.0f}")
        seconds, megabytes = map(max, zip(*results, strict=True))
        row(f"The worst of {len(results)}", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
