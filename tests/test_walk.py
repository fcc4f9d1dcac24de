"""Random actions on a bad network leave the library's answer on the screen. benchmarks/walk.py walks further."""

import pytest

from benchmarks import walk
from benchmarks.harness import server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def walked_app():
    with server(*walk.APP) as running:
        yield running


@pytest.mark.parametrize("seed", [0, 1], ids=["desktop", "phone"])
def test_a_long_random_walk(browser, walked_app, seed):
    assert walk.walk(browser, walked_app.url, seed, walk.ACTIONS_A_WALK) == []
