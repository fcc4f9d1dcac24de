import json
import sys
import time
from functools import cache

import pillow_heif
import pytest
import torch
from hypothesis import settings
from PIL import Image

import vitdemo
from benchmarks import harness
from benchmarks.harness import API
from tests.pages import Visits
from vitdemo.app.services.picture_store import EXAMPLES_FOLDER

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
pillow_heif.register_heif_opener()  # to write such files

DOG, PAIR, PARROT = (EXAMPLES_FOLDER / f"{name}.jpg" for name in ("dog", "cat-and-goldfish", "parrot"))
TABBY, GOLDFISH = 281, 1
VISITOR = {"X-Visitor": "v" * 20}


@cache
def model(name="vit-ti16", precision="fp32"):
    return vitdemo.load(name, precision, device="cpu")


def close(got, expected, within=1e-5):
    torch.testing.assert_close(got, expected, atol=within, rtol=0)


def write_classes(folder, names=("red", "blue"), count=6):
    """A folder per class, of plain pictures that differ in colour."""
    for number, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for shade in range(count):
            colour = [10 * shade] * 3
            colour[2 * number % 3] = 250
            Image.new("RGB", (40 + shade, 30), tuple(colour)).save(folder / name / f"{shade}.png")
    return folder


def wait_until(condition, seconds=90):
    """Returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def start_run(client, headers=VISITOR, files=None, **job):
    data = {"job": json.dumps({"kind": "train", "title": "x", **job})}
    return client.post(f"{API}/runs/new", headers=headers, data=data, files=files)


def wait_for_run(client, condition=lambda run: not run["training"], headers=VISITOR):
    """The listing of this visitor's newest run, once it meets the condition."""
    return wait_until(lambda: [*filter(condition, client.get(f"{API}/runs", headers=headers).json()[-1:])])[0]


@pytest.fixture(scope="session")
def app():
    two_cores = {"OMP_NUM_THREADS": "2", "GOMP_SPINCOUNT": "1000"}  # shared with other tests, so no long spinning
    with harness.server(sys.executable, "-m", "tests.stubbed_app", **two_cores) as running:
        yield running


@pytest.fixture(scope="session")
def client(app):
    with harness.http(app.url) as client:
        yield client


@pytest.fixture(scope="session")
def browser():
    with harness.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, app):
    """Opens the app in a new browser profile. A script error, or a request to another host, fails the test."""
    with Visits(browser, app.url) as visits:
        yield visits.open


@pytest.fixture(scope="module")
def shared_visits(browser, app):
    with Visits(browser, app.url) as visits:
        yield visits


@pytest.fixture
def revisit(shared_visits):
    """Opens a scene in a page that the tests of one file share, which costs a tenth of `visit`.

    It suits a test that leaves nothing behind but its scene: no photo, notice, listener or route.
    """
    yield shared_visits.open_again
    shared_visits.assert_no_problems()
