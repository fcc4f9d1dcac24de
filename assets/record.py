"""Films the README's tour from the real app: python -m assets.record"""

import io
from pathlib import Path

from PIL import Image

from benchmarks.harness import APP, chromium, explore_control, open_tab, server
from benchmarks.screen import SETTLED


def main():
    frames, pauses = [], []
    with server(*APP) as running, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})

        def shoot(milliseconds, click=None, tab="explore"):
            if click and tab == "explore":
                explore_control(page, click, exact=False).click()
            elif click:
                page.locator(f".{tab}").get_by_role("button", name=click).first.click()
            page.wait_for_function(SETTLED)
            page.wait_for_timeout(400)
            frame = (
                Image.open(io.BytesIO(page.screenshot())).convert("RGB").resize((1024, 576), Image.Resampling.LANCZOS)
            )
            frames.append(frame.quantize(256, dither=Image.Dither.NONE))
            pauses.append(milliseconds)

        page.goto(running.url)
        shoot(1600)
        for layer in (1, 3, 8, 12):
            shoot(500, f"Layer {layer}")
        for name in ("Fine", "Spotlight"):
            shoot(1400, name)
        page.get_by_role("button", name="Heat").click()
        page.get_by_role("button", name="Fine").click()
        page.get_by_text("More options").click()
        shoot(1000, "32")
        shoot(700, "16")
        for name in ("cat and goldfish", "goldfish 8", "tabby cat"):
            shoot(1300, name)
        page.get_by_role("button", name="Example: spaniels").click()
        page.select_option(".explore [aria-label=Model]", "dinov2-s")
        shoot(1600)
        page.select_option(".explore [aria-label=Model]", "vit-s16")
        page.get_by_role("button", name="Rollout", exact=True).click()
        open_tab(page, "Compare")
        shoot(1800, "Example: dog", "compare")
        open_tab(page, "Inside")
        for step in ("Whole model", "6 Attention"):
            shoot(1800, step, "inside")
    frames[0].save(
        Path(__file__).with_name("tour.gif"), save_all=True, append_images=frames[1:], duration=pauses, loop=0
    )


if __name__ == "__main__":
    main()
