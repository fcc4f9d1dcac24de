"""The server's cache of passes, as a question about a picture uses it."""

import threading
from types import SimpleNamespace

from PIL import Image

import vitdemo
from tests.helpers import FORMAT_2
from vitdemo.app.protocol.requests import PassRequest
from vitdemo.app.questions import PictureQuestion
from vitdemo.app.services.caches.pass_cache import PassCache


def answer(explanation, request):
    yield {"more": True}
    yield {"more": True, "map": explanation.features()}
    yield {}


def start_answering():
    """Returns a new cache, and the generator of the replies to one question that uses it."""
    passes = PassCache(SimpleNamespace(cached=lambda name: True))
    job = SimpleNamespace(priority=None, models=[vitdemo.load(FORMAT_2)])
    request, pictures = PassRequest(picture="teal", model="run"), {"teal": Image.new("RGB", (32, 32), "teal")}
    return passes, PictureQuestion(answer)._steps(SimpleNamespace(passes=passes), job, request, pictures)


def test_a_pass_is_weighed_again_with_each_reply():
    passes, replies = start_answering()
    next(replies)
    before = passes.weight
    next(replies)
    assert passes.weight > before


def test_an_abandoned_answer_can_be_closed_while_the_cache_is_locked():
    """The garbage collector may close it in the middle of any use of the cache, which must not stop the server."""
    passes, replies = start_answering()
    next(replies)
    with passes._lock:
        (closing := threading.Thread(target=replies.close)).start()
        closing.join(timeout=5)
        assert not closing.is_alive()
