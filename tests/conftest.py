import sys

import pillow_heif
import pytest
from hypothesis import settings

from benchmarks import harness
from tests.helpers.pages import Visits

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
pillow_heif.register_heif_opener()  # to write such files


@pytest.fixture(scope="session")
def app():
    two_cores = {"OMP_NUM_THREADS": "2", "GOMP_SPINCOUNT": "1000"}  # shared with other tests, so no long spinning
    with harness.server(sys.executable, "-m", "tests.helpers.stubbed_app", **two_cores) as running:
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
