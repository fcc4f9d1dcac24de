"""The waits on a slow link, cold and computed ahead, beside the plain demo; and the first switch of model.

python -m benchmarks.slow_link PHOTOS
"""

import sys
import tempfile
from statistics import median

import vitdemo
from benchmarks.browser import Ours, Plain, timed
from benchmarks.common import camera_sized, labelled_photos, row
from benchmarks.harness import APP, PLAIN_DEMO, SAVE_DATA, chromium, explore_control, server, settled, slow_down

FIRST_PAINT = """new MutationObserver((_, observer) => {
  if (!document.querySelector(".explore[aria-busy=false]")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.painted = performance.now())));
}).observe(document, { subtree: true, attributes: true })"""
PAUSE = 8000  # milliseconds


def open_slowly(browser, url, is_metered):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.add_init_script(f"{FIRST_PAINT}; {SAVE_DATA if is_metered else ''}")
    slow_down(page)
    page.goto(url)
    return page, page.wait_for_function("window.painted").json_value()


def first_visits(browser, url):
    times = []
    for _ in range(5):
        page, milliseconds = open_slowly(browser, url, True)
        times.append(milliseconds)
        page.close()
    row("first visit to the painted example", median(times))


def clicks(browser, is_metered):
    """On a server of its own, so that nothing is left from other visitors."""
    with server(*APP) as running:
        page, _ = open_slowly(browser, running.url, is_metered)
        how = "cold" if is_metered else "computed ahead"

        def button(name):
            return explore_control(page, name).click

        page.wait_for_timeout(PAUSE)
        for name in ("vit-b16", "hybrid-ti"):
            choose = lambda name=name: page.select_option(".explore [aria-label=Model]", name)  # noqa: E731
            row(f"first switch to {name}, {how}", timed(page, choose))
            choose("vit-s16")
            settled(page)
        button("16")()
        row(f"another patch size, {how}", median(timed(page, button(size)) for size in ("14", "28", "32", "56")))
        button("16")()
        examples = [f"Example: {name}" for name in ("dog", "balloon", "spaniels", "car", "shuttle")]
        row(f"another example, {how}", median(timed(page, button(name)) for name in examples))
        page.close()


def large_photos(browser, url, photos):
    model, laps, differences = vitdemo.load(), [], []
    with server(*PLAIN_DEMO) as plain:
        apps = Ours(browser, url), Plain(browser, plain.url)
        for app in apps:
            slow_down(app.page)
        for number, photo in enumerate(photos):
            laps.append([app.upload(photo) for app in (apps if number < 3 else apps[:1])])
            label, value = (
                apps[0].page.locator(f".explore .class .{part}").first.inner_text() for part in ("name", "value")
            )
            answer = next(each for each in vitdemo.explain(model, photo).top(5) if each.label == label)
            differences.append(abs(float(value.strip("<>%")) / 100 - answer.probability))
        for app in apps:
            app.page.close()
    ours, theirs = median(lap[0] for lap in laps), median(lap[1] for lap in laps[:3])
    row("a 12 MP photo to its result", ours, f"plain demo {theirs:.0f} ({theirs / ours:.1f}x)")
    row("its top probability against the library's: median; largest", median(differences), max(differences))


def main(folder):
    with chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        with server(*APP) as running:
            first_visits(browser, running.url)
            photos = [camera_sized(path, 12, scratch) for path, _ in labelled_photos(folder)[20:32]]
            large_photos(browser, running.url, photos)
        for is_metered in (True, False):
            clicks(browser, is_metered)


if __name__ == "__main__":
    main(sys.argv[1])
