"""The server's resident memory while one visitor tries seven models in the browser, each with its class map.

python -m benchmarks.memory
"""

import psutil

from benchmarks.common import row
from benchmarks.harness import APP, chromium, server, settled

MODELS = ("vit-ti16", "vit-s16", "vit-b16", "hybrid-ti", "dinov2-s", "siglip-b16", "resnet50")
SECONDS_OF_LOOKING = 4  # The page prefetches in this time.


def main():
    with server(*APP) as running, chromium() as browser:
        process, page = psutil.Process(running.process.pid), browser.new_page()
        page.set_default_timeout(120_000)
        page.goto(running.url)
        settled(page)
        row("after", "resident, GB")
        for model in MODELS:
            page.locator(".explore").get_by_label("Model", exact=True).select_option(model)
            settled(page)
            if model != "dinov2-s":  # It has no classes.
                page.locator(".explore .classes button").first.click()
                settled(page)
            page.wait_for_timeout(1000 * SECONDS_OF_LOOKING)
            row(model, process.memory_info().rss / 1e9)


if __name__ == "__main__":
    main()
