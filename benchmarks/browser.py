"""In Chromium: from a click to the painted result beside the plain demo, and the time of each interaction.

python -m benchmarks.browser PHOTOS [heads | interactions]

A second argument runs only that part.
"""

import sys
import tempfile
import time
from statistics import median

import vitdemo
from benchmarks.common import camera_sized, labelled_photos, race, row
from benchmarks.harness import APP, PLAIN_DEMO, SAVE_DATA, chromium, open_tab, server, settled

# Milliseconds from the next input event to the frame after the result is in the page.
STOPWATCH = """([selector, attribute]) => {
  const now = () => document.querySelector(selector)?.getAttribute(attribute), before = now();
  let start = null;
  for (const type of ["change", "click", "pointerdown", "keydown"])
    addEventListener(type, () => (start ??= performance.now()), { capture: true, once: true });
  window.lap = new Promise((done) => new MutationObserver(async (_, observer) => {
    if (!now() || now() === before) return;
    observer.disconnect();
    await document.querySelector(selector).decode?.();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  }).observe(document.body, { subtree: true, childList: true, attributes: true }));
}"""
# The 95th percentiles of the time that drawing takes and of the time between frames, with a change in every frame.
FRAMES = """async (what) => {
  const canvas = document.querySelector(".explore .stage canvas"), box = canvas.getBoundingClientRect();
  const work = [], gaps = [];
  for (let i = 0, last = await new Promise(requestAnimationFrame); i < 120; i++) {
    const start = performance.now();
    const clientX = box.left + (box.width * (i * 5 % 14 + 0.5)) / 14, clientY = box.top + (box.height * i) / 120;
    if (what === "pointing") canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
    else if (what === "pointing at heads") {
      const cell = document.querySelectorAll(".head-grid .part")[(i * 5) % 84], { x, y } = cell.getBoundingClientRect();
      cell.dispatchEvent(new PointerEvent("pointermove", { clientX: x + 4, clientY: y + 4, bubbles: true }));
    } else document.querySelectorAll(".explore .frames button")[i % 12].click();
    work.push(performance.now() - start);
    const next = await new Promise(requestAnimationFrame);
    gaps.push(next - last);
    last = next;
  }
  return [work, gaps].map((times) => times.sort((a, b) => a - b)[114]);
}"""
# Milliseconds from a key to the frame in which the open tab is no longer busy.
CLICKER = """async (key) => {
  await new Promise((resolve) => setTimeout(resolve, 250));
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (document.querySelector("[role=tabpanel][aria-busy=true]:not([hidden])"));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}"""
EMPTY_TRIP = """async () => {
  const start = performance.now();
  await (await fetch("/gradio_api/vitdemo/ask/nothing", { method: "POST" })).text();
  return performance.now() - start;
}"""


def timed(page, act, selector=".explore", attribute="data-paints"):
    page.wait_for_timeout(250)
    page.evaluate(STOPWATCH, [selector, attribute])
    act()
    return page.evaluate("lap")


class Ours:
    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1280, "height": 720})
        self.page.add_init_script(SAVE_DATA)
        self.page.goto(url)
        settled(self.page)

    def upload(self, path):
        return timed(self.page, lambda: self.page.set_input_files(".explore [type=file]", path))

    def size(self, size):
        return timed(self.page, lambda: self.page.click(f'.explore .size-slider >> text="{size}"'))


class Plain:
    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1280, "height": 720})
        self.page.goto(url)
        self.page.wait_for_selector("[type=file]", state="attached")

    def upload(self, path):
        return timed(self.page, lambda: self.page.set_input_files("[type=file]", path), "#plot img", "src")

    def size(self, size):
        return timed(self.page, lambda: self.page.click(f'[type=radio][value="{size}"]'), "#plot img", "src")


def changes(apps, name, photos):
    """Every result is new: a picture is never shown twice at one size."""
    laps = {
        (change, app): [] for change in ("new picture", "patch size 16 to 32", "patch size 32 to 16") for app in apps
    }
    for first, second in zip(photos[::2], photos[1::2], strict=True):
        for app in apps:
            laps["new picture", app].append(app.upload(first))
            laps["patch size 16 to 32", app].append(app.size(32))
            app.upload(second)
            laps["patch size 32 to 16", app].append(app.size(16))
    for change in dict.fromkeys(change for change, _ in laps):
        ours, *plain = (median(laps[change, app][1:]) for app in apps)
        row(name, change, ours, *(f"{ms:.0f} ({ms / ours:.1f}x)" for ms in plain))


def talk_steps(page):
    """Through the tour three times. Of each scene the median counts."""
    page.get_by_role("button", name="Take the tour").click()
    page.wait_for_timeout(8000)
    laps = []
    for _ in range(3):
        laps.append([page.evaluate(CLICKER, "PageDown") for _ in range(11)])
        for _ in range(11):
            page.evaluate(CLICKER, "PageUp")
    page.goto(page.url.partition("?")[0])
    settled(page)
    scenes = [*map(median, zip(*laps, strict=True))]
    return max(scenes), median(scenes)


def heads(app, photos):
    """Times clicks on heads beside changes of picture. Every second click comes while exact effects are computed."""
    page, pictures, clicks, impatient = app.page, [], [], []

    def switch(layer, head):
        cell = page.get_by_role("button", name=f"Layer {layer}, head {head}", exact=True)
        return timed(page, cell.click)

    for place, photo in enumerate(photos):
        page.get_by_role("button", name="Rollout", exact=True).click()
        settled(page)
        page.wait_for_timeout(1000)  # The server ends the layer whose effects it has begun.
        pictures.append(app.upload(photo))
        page.get_by_role("button", name="Attention", exact=True).click()
        page.get_by_text("All colours are exact").wait_for(timeout=120_000)
        clicks.append(switch(1 + place % 12, 1))
        page.wait_for_timeout(500)
        impatient.append(switch(12 - place % 12, 2))
    row(
        "a click on a head: at rest; during exact effects",
        f"{median(clicks):.0f}; {median(impatient):.0f} ms, against {median(pictures):.0f} for a new picture",
    )
    page.get_by_text("All colours are exact").wait_for(timeout=120_000)
    frames = page.evaluate(FRAMES, "pointing at heads")
    row("pointing at heads: drawing; between frames (p95)", "{:.1f}; {:.1f} ms".format(*frames))
    page.goto(page.url.partition("?")[0])
    settled(page)


def interactions(app, photos):
    page, model = app.page, vitdemo.load()
    explain = race(photos, explain=lambda path: vitdemo.explain(model, path).rollout())["explain"]
    trip = median(page.evaluate(EMPTY_TRIP) for _ in range(15))
    row("explain in Python; an empty round trip", f"{explain:.0f}; {trip:.0f} ms")
    app.upload(photos[0])
    for what in ("pointing", "scrubbing"):
        row(f"{what}: drawing; between frames (p95)", "{:.1f}; {:.1f} ms".format(*page.evaluate(FRAMES, what)))
    page.click("text=What if…")
    strokes = [timed(page, lambda x=x: page.mouse.click(x, 300)) for x in range(400, 800, 40)]
    row("painting a patch out", f"{median(strokes):.0f} ms, against {2 * explain + trip:.0f} allowed")
    page.click("text=What if…")

    openings, steps, cold_steps = [], [], []
    for photo in photos[1:6]:
        app.upload(photo)
        openings.append(timed(page, page.get_by_role("tab", name="Inside").click, ".inside"))
        steps.append(
            [timed(page, lambda: page.keyboard.press("ArrowRight"), ".inside", "data-stop") for _ in range(11)]
        )
        page.get_by_role("button", name="Whole model").click()
        open_tab(page, "Explore")
    for photo in photos[6:11]:  # backwards, since the page fetches only the next step ahead
        app.upload(photo)
        open_tab(page, "Inside")
        stops = page.locator(".inside [data-part=diagram] button").all()
        cold_steps.append([timed(page, stop.click, ".inside", "data-step") for stop in stops[:1:-1]])
        page.get_by_role("button", name="Whole model").click()
        open_tab(page, "Explore")
    row(
        "opening Inside: the first time; again on a new picture",
        f"{openings[0]:.0f}; {median(openings[1:]):.0f} ms, against {5 * explain + trip:.0f} allowed",
    )
    for how, laps in (("cold", cold_steps), ("fetched ahead", steps)):
        row(f"the slowest step of Inside, {how}", f"{max(map(median, zip(*laps, strict=True))):.0f} ms")

    row("the slowest step of a loaded talk; the median", "{:.0f}; {:.0f} ms".format(*talk_steps(page)))

    page.select_option(".explore [aria-label=Model]", "vit-ti16")
    settled(page)
    page.click("text=Live camera")
    page.wait_for_timeout(1500)
    before = int(page.get_attribute(".explore", "data-paints"))
    page.wait_for_timeout(5000)
    row(
        "live camera, Ti/16",
        f"{(int(page.get_attribute('.explore', 'data-paints')) - before) / 5:.0f} frames a second",
    )


def launch(browser, command, kind, photo):
    start = time.perf_counter()
    with server(*command) as running:
        app = kind(browser, running.url)
        waited = 0.25 if kind is Plain and app.upload(photo) else 0
        seconds = time.perf_counter() - start - waited
        app.page.close()
    return seconds


def main(folder, only=None):
    photos = [path for path, _ in labelled_photos(folder)]
    if only:
        part, some = {"heads": (heads, photos[14:20]), "interactions": (interactions, photos[30:50])}[only]
        with chromium() as browser, server(*APP) as ours:
            part(Ours(browser, ours.url), some)
        return
    with chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        starts = [(launch(browser, APP, Ours, None), launch(browser, PLAIN_DEMO, Plain, photos[0])) for _ in range(3)]
        row(
            "launch to first result",
            "{:.1f} s, against {:.1f} s".format(*map(median, zip(*starts, strict=True))),
        )
        large = [camera_sized(path, 12, scratch) for path in photos[20:30]]
        with server(*APP) as ours, server(*PLAIN_DEMO) as plain, server(*PLAIN_DEMO, "--last") as last:
            apps = Ours(browser, ours.url), Plain(browser, plain.url), Plain(browser, last.url)
            row("photo", "change", "vitdemo, ms", "plain, all layers", "plain, last layer")
            changes(apps, "small", photos[:14])
            changes(apps, "12 MP", large)
            for app in apps[1:]:
                app.page.close()
            heads(apps[0], photos[14:20])
            interactions(apps[0], photos[30:50])


if __name__ == "__main__":
    main(*sys.argv[1:])
