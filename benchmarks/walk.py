"""Seeded random walks in Chromium, by mouse, touch and keys, while replies are delayed, reordered and failed.

python -m benchmarks.walk [ACTIONS] [FIRST SEED]

After each burst of actions the screen must be the library's answer for the scene, and the address must reopen it.
"""

import io
import random
import shutil
import sys
import tempfile
import traceback

from PIL import Image

from benchmarks.common import row
from benchmarks.harness import API, ROOT, chromium, drag_finger, http, server
from benchmarks.screen import (
    LET_THE_ADDRESS_CATCH_UP,
    PATIENCE,
    assert_librarys_answer,
    assert_same_screen,
    read_screen,
    scene_of,
)
from vitdemo.app.services.storage.picture_store import EXAMPLES_FOLDER

MODELS = ("vit-ti16", "hybrid-ti", "resnet50", "vit-b32")  # the last cannot be downloaded
APP = (sys.executable, "-m", "tests.helpers.stubbed_app", *MODELS)
RUNS = [ROOT / "tests/fixtures" / name for name in ("run-format-1", "run-format-2")]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 740}
ACTIONS_A_WALK = 100
# Their number is odd, so that each is walked on both sizes of screen.
STARTS = ("tab=explore", "tab=compare", "tab=inside", "view=attention", "view=attention&heads-off=11.3&layers-off=4")
KEYS = (
    "ArrowLeft",
    "ArrowRight",
    "Shift+ArrowDown",
    "Shift+ArrowLeft",
    "Escape",
    "Space",
    "PageDown",
    "Control+z",
    *"xesmlrpvf",
)

BAD_NETWORK = """(() => {
  let state = %d;
  const random = () => (state = (state * 48271) %% 2147483647) / 2147483647;
  const pause = (most) => new Promise((resolve) => setTimeout(resolve, most * random() ** 2));
  const real = fetch;
  window.fetch = async (url, options) => {
    if (!String(url).includes("/vitdemo/")) return real(url, options);
    const fate = random();
    await pause(200);
    if (fate < 0.03) throw new TypeError("Failed to fetch");
    if (fate < 0.06) return new Response("<html><h1>502 Bad Gateway</h1></html>", { status: 502 });
    if (fate < 0.08) return Response.json({ error: "The server is busy." }, { status: 503 });
    const response = await real(url, { ...options, signal: undefined }); // so that outdated replies do arrive
    await pause(700);
    if (fate > 0.11 || response.status === 204) return response;
    return new Response(new ReadableStream({ start: (stream) => stream.error(new TypeError("cut")) }), response);
  };
})()"""
# One control that a visitor could reach, and where it is. A list or a slider is set at once.
PICK = """([which, how]) => {
  const skipped = "form, .menu div, .own, .drop, [data-part=remove], [data-part=download], [data-part=help], "
    + "[data-part=tour]";
  const root = document.querySelector("dialog[open]") ?? document.querySelector(".page");
  const controls = [...root.querySelectorAll("button, select, .more > summary, [type=range], [type=checkbox]")]
    .filter((control) =>
      control.checkVisibility() && !control.disabled && (root.matches("dialog") || !control.closest(skipped)));
  const groups = Map.groupBy(controls, (each) =>
    each.closest(".frames, .examples, .classes, .diagram, .head-grid > div") ?? each);
  const group = [...groups.values()][Math.floor(which * groups.size)];
  const control = group[Math.floor(how * group.length)];
  const name = control.ariaLabel ?? control.dataset.part ?? control.textContent;
  if (control.matches("select, [type=range]")) {
    if (control.matches("select")) control.selectedIndex = Math.floor(how * control.length);
    else control.value = Number(control.min) + how * (control.max - control.min);
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
    return { name: `${name} = ${control.value}` };
  }
  control.scrollIntoView({ block: "center", inline: "nearest" });
  const { x, y, width, height } = control.getBoundingClientRect();
  return { name, place: [x + width / 2, y + height / 2] };
}"""
FIGURE = """(which) => {
  const shown = [...document.querySelectorAll(".page .pointable")].filter((node) => node.getClientRects().length);
  const figure = shown[Math.floor(which * shown.length)];
  figure?.scrollIntoView({ block: "nearest" });
  return figure?.getBoundingClientRect().toJSON();
}"""
# A visitor who stops to look: nothing plays, and the controls that only preview are let go.
PAUSE = """() => {
  document.querySelector(".play[aria-pressed=true]")?.click();
  document.querySelector(".camera[aria-pressed=true]")?.click();
  document.querySelector(".head-grid :focus")?.blur();
  document.querySelector(".test .plot")?.dispatchEvent(new PointerEvent("pointerleave"));
  const parting = document.querySelector(".sequence input");
  if (parting) Object.assign(parting, { value: parting.defaultValue }).dispatchEvent(new Event("input"));
}"""


def act(page, rng):
    """Does one thing, and says what."""
    roll, by_touch = rng.random(), rng.random() < 0.4
    if roll < 0.52:
        control = page.evaluate(PICK, [rng.random(), rng.random()])
        if "place" in control:
            (page.touchscreen.tap if by_touch else page.mouse.click)(*control["place"])
        return control["name"]
    if roll < 0.72:
        return gesture(page, rng, by_touch)
    if roll < 0.90:
        page.keyboard.press(key := rng.choice(KEYS))
        return key
    if roll < 0.94:
        content = rng.choice([photo("dog", (300, 400)), photo("car", (500, 250)), b"%PDF-1.4"])
        page.set_input_files(".picture-file", {"name": "photo", "mimeType": "image/jpeg", "buffer": content})
        return f"a file of {len(content)} bytes"
    step = rng.choice([-1, -1, 1])
    page.evaluate("step => navigation.currentEntry.index + step >= 0 && history.go(step)", step)
    return f"history {step:+}"


def gesture(page, rng, by_touch):
    box = page.evaluate(FIGURE, rng.random())
    if not box:
        return "nothing to point at"
    start, end = ((box["x"] + rng.random() * box["width"], box["y"] + rng.random() * box["height"]) for _ in range(2))
    kind = rng.choice(["tap", "drag", "point"])
    if by_touch and kind == "tap":
        page.touchscreen.tap(*start)
    elif by_touch:
        drag_finger(page, start, end)
    elif kind == "tap":
        page.mouse.click(*start)
    else:
        page.mouse.move(*start)
        if kind == "drag":
            page.mouse.down()
        page.mouse.move(*end, steps=3)
        if kind == "drag":
            page.mouse.up()
    return f"{kind} by {'touch' if by_touch else 'mouse'}"


def photo(name, size):
    Image.open(EXAMPLES_FOLDER / f"{name}.jpg").resize(size).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def give_runs(url, visitor):
    """Returns the folder of each by its name."""
    runs = {}
    with http(url, headers={"X-Visitor": visitor}) as client, tempfile.TemporaryDirectory() as scratch:
        for folder in RUNS:
            with open(shutil.make_archive(f"{scratch}/run", "zip", folder), "rb") as file:  # noqa: PTH123
                runs[client.post(f"{API}/runs/new", files={"run": file}).json()["name"]] = str(folder)
    return runs


def check(page, second, runs):
    page.mouse.move(1, 1)
    page.evaluate(LET_THE_ADDRESS_CATCH_UP)  # and Back or Forward arrive
    page.wait_for_selector(".camera[aria-busy=true]", state="detached")
    page.evaluate(PAUSE)
    screen = read_screen(page)
    assert_librarys_answer(page, screen, runs, MODELS[0])
    if any(scene_of(page).get(key, "").startswith("own:") for key in ("example", "second")):
        assert "own" not in page.url
        page.reload()
        assert_same_screen(screen, read_screen(page))
    else:
        second.goto("about:blank")
        second.goto(page.url)
        assert_same_screen(screen, read_screen(second))


def walk(browser, url, seed, actions):
    """Returns a report of each fault."""
    rng, visitor, faults, done = random.Random(seed), f"walker {seed:020}", [], []
    runs = give_runs(url, visitor)
    with browser.new_context(viewport=PHONE if seed % 2 else DESKTOP, has_touch=True) as context:
        context.set_default_timeout(PATIENCE)
        context.add_init_script(f"if (location.host) localStorage.vitdemoVisitor = {visitor!r}")
        second, page = context.new_page(), context.new_page()
        page.add_init_script(BAD_NETWORK % (seed + 12345))
        for each in (page, second):
            each.on("pageerror", lambda error: faults.append(f"seed {seed}, after {done[-8:]}: {error.stack}"))
        page.goto(f"{url}/?{STARTS[seed % len(STARTS)]}")
        read_screen(page)
        while len(done) < actions:
            for _ in range(min(rng.randint(1, 19), actions - len(done))):
                done.append(act(page, rng))
                page.wait_for_timeout(rng.choice([0, 0, 30, 250]))
            try:
                check(page, second, runs)
            except Exception:
                faults.append(
                    f"seed {seed}, {page.url}, after {len(done)} actions, {done[-8:]}: {traceback.format_exc()}"
                )
    return faults


def main(actions=2000, first_seed=0):
    faults = []
    with server(*APP) as running, chromium() as browser:
        for seed in range(first_seed, first_seed + actions // ACTIONS_A_WALK):
            faults += (found := walk(browser, running.url, seed, ACTIONS_A_WALK))
            print(*found, sep="\n", flush=True)
    row("actions", "faults")
    row(actions, len(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
