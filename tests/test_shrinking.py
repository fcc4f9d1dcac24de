"""A photo that the browser shrinks or turns agrees with the library's reading, in Chromium, Firefox and WebKit."""

import base64
import io
from functools import cache

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks import other_browsers
from benchmarks.harness import PUBLIC_NAME, slow_down
from tests.helpers import DOG, model, wait_until
from tests.helpers.pages import upload
from tests.helpers.picture_files import swapped_profile
from vitdemo.pictures import open_picture

TINY = "?model=vit-ti16&patch=56"
# Keeps each picture that the page sends. With no answer to its ping, the page takes the server for a distant one.
WATCH_UPLOADS = """
  window.sent = [];
  const [realFetch, realSend] = [fetch, XMLHttpRequest.prototype.send];
  function keep(body) {
    const reader = new FileReader();
    reader.onload = () => window.sent.push(reader.result.split(",")[1]);
    reader.readAsDataURL(body);
  }
  window.fetch = (url, options) => {
    if (String(url).endsWith("/pictures")) keep(options.body);
    return String(url).endsWith("/ping") ? Promise.reject(new Error("far away")) : realFetch(url, options);
  };
  XMLHttpRequest.prototype.send = function (body) {
    keep(body);
    return realSend.call(this, body);
  };
"""
LIE_ABOUT_CANVASES = """CanvasRenderingContext2D.prototype.getImageData = (x, y, width, height) =>
  new ImageData(crypto.getRandomValues(new Uint8ClampedArray(4 * width * height)), width); null"""
# For each EXIF orientation, what a camera does to an upright picture as it stores it.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
needs_firefox = pytest.mark.skipif(not other_browsers.FIREFOX, reason="Firefox is not installed")
needs_webkit = pytest.mark.skipif(not other_browsers.WEBKIT, reason="WebKitWebDriver or Xvfb is not installed")


@cache
def camera_file(size=(1200, 1600), orientation=6, mode="RGB", has_profile=False):
    """Returns a JPEG with stripes a pixel wide. Averaging removes them, and skipping pixels makes them coarse."""
    pixels = np.asarray(Image.open(DOG).resize(size, Image.Resampling.BILINEAR)) // 4 * 3
    pixels[::2] += 30
    pixels[:, ::2] += 30
    picture = Image.fromarray(pixels).convert(mode)
    (exif := Image.Exif())[274] = orientation
    options = {"icc_profile": swapped_profile(), "progressive": True} if has_profile else {}
    stored = picture.transpose(STORED[orientation]) if orientation in STORED else picture
    stored.save(file := io.BytesIO(), "JPEG", quality=95, exif=exif, **options)
    return file.getvalue()


def difference(first, second):
    """Returns the mean difference of two pictures, in levels of a colour."""
    return float(np.abs(np.asarray(first, float) - np.asarray(second, float)).mean())


def assert_photos_agree(sent_for, within):
    """`sent_for` chooses a file in the page, and returns the bytes that the page sends.

    Saving any JPEG again moves an uncertain class by a few points. `within` is the most for this browser's encoder.
    """
    turned = [camera_file(orientation=orientation) for orientation in range(1, 9)]
    large = [camera_file((2403, 3201)), camera_file((1500, 2000), has_profile=True)]
    for number, content in enumerate(large + turned):
        sent = sent_for(content)
        ours, librarys = open_picture(sent), open_picture(content)
        assert len(sent) < len(content) / 3 and ours.size == librarys.size, number
        assert difference(ours, librarys) < 2, number
        assert difference(ours.resize((60, 80)), librarys.resize((60, 80))) < 1.5, number
        if content in large:
            answers = [vitdemo.explain(model(), each).probabilities for each in (ours, librarys)]
            assert (answers[0] - answers[1]).abs().max() < within, number
    for content in (camera_file()[:-100_000], camera_file(mode="CMYK")):
        assert sent_for(content) == content


@pytest.mark.slow
def test_chromium(visit, app):
    def sent_for(content):
        upload(page, content)
        return base64.b64decode(wait_until(lambda: page.evaluate("window.sent.pop()")))

    page = visit(TINY, url=app.url.replace("127.0.0.1", PUBLIC_NAME), metered=True)
    page.evaluate(f"() => {{ {WATCH_UPLOADS} }}")
    assert_photos_agree(sent_for, within=0.03)
    sent_for(camera_file()[:-100_000])
    expect(page.locator(".notices")).to_contain_text("cut short")
    page.evaluate(LIE_ABOUT_CANVASES)
    assert sent_for(camera_file()) == camera_file()
    slow_down(page)
    upload(page, camera_file(mode="CMYK"))
    expect(page.locator(".notices")).to_contain_text("Sending…")


def watch(browser, url, folder):
    """Opens the page in Firefox or WebKit, and returns a function for `assert_photos_agree`."""

    def sent_for(content):
        (path := folder / f"{len(list(folder.iterdir()))}.jpg").write_bytes(content)
        browser.choose_file(path)
        return base64.b64decode(wait_until(lambda: browser.run("return window.sent.pop()")))

    browser.send("Navigate", url=url + TINY)
    browser.wait_for(".explore .arithmetic", "4 × 4")
    browser.run(WATCH_UPLOADS)
    return sent_for


@pytest.mark.slow
@pytest.mark.parametrize(
    "opened",
    [
        pytest.param(other_browsers.firefox, marks=needs_firefox),
        pytest.param(other_browsers.webkit, marks=needs_webkit),
    ],
)
def test_other_browsers_shrink_alike_and_do_the_main_job(opened, app, tmp_path):
    vitdemo.explain(model(), DOG).save(exported := tmp_path / "dog.html")
    with opened() as browser:
        other_browsers.main_job(browser, app.url, exported, None)
        assert_photos_agree(watch(browser, app.url, tmp_path), within=0.05)
        if opened is other_browsers.firefox:  # WebKit has no fake camera
            browser.click(".camera")
            frame = base64.b64decode(wait_until(lambda: browser.run("return window.sent.pop()")))
            steps = np.diff(np.asarray(open_picture(frame), float), axis=1)
            assert np.abs(steps).mean() < 5  # the fake camera films plain colours, and noise would be far rougher


@pytest.mark.slow
@needs_firefox
def test_a_firefox_that_resists_fingerprinting_sends_no_noise(app, tmp_path):
    with other_browsers.firefox({"privacy.resistFingerprinting": True}) as browser:
        assert watch(browser, app.url, tmp_path)(camera_file()) == camera_file()
        browser.click(".camera")
        browser.wait_for(".notices", "protection against fingerprinting")
        assert not browser.run("return window.sent.length")
