"""Helpers for the tests that drive the page in a browser. The `visit` fixture in conftest.py opens the page."""

from urllib.parse import urlparse

from benchmarks.harness import SAVE_DATA, explore_control, settled

STAGE, FILE = ".explore .stage canvas", ".explore [type=file]"
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
# A script that lists the visible controls for which a screen reader has no name.
UNLABELLED = """() => [...document.querySelectorAll(".vd :is(button, input, select, canvas[role])")].filter((control) =>
    control.getClientRects().length
    && !(control.ariaLabel || control.labels?.length || (control.matches("button") && control.textContent.trim()))
).map((control) => control.outerHTML)"""
# A script that lists the serious faults of accessibility. The page must have loaded axe-core.
SERIOUS_FINDINGS = """async () => (await axe.run(".page")).violations
  .filter(({ impact }) => ["serious", "critical"].includes(impact))
  .map(({ id, nodes }) => `${id}: ${nodes[0].html}`)"""
READY = '[role=tabpanel][aria-busy="false"]:not([hidden])'
# A script that opens a link in the page as Forward does, without loading the page again.
OPEN_LINK = """(query) => {
    history.pushState(null, "", `/${query}`);
    dispatchEvent(new PopStateEvent("popstate"));
    document.activeElement.blur();
    scrollTo(0, 0);
}"""


class Visits:
    """Opens pages, watches them for script errors and for requests to other hosts, and closes them at the end."""

    def __init__(self, browser, url):
        self.browser, self.url = browser, url
        self.contexts, self.problems, self.shared_pages = [], [], {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for context in self.contexts:
            context.close()
        self.assert_no_problems()

    def assert_no_problems(self):
        problems, self.problems = self.problems, []
        assert not problems, problems

    def open(self, query="", url=None, before=id, ready=READY, metered=False, **options):
        """Calls `before` with the page, and then waits for the selector `ready`.

        The page fetches likely clicks ahead, as it does for a visitor. A test that counts, holds or blocks requests
        passes `metered=True`, which turns that off.
        """
        url = url or self.url
        context = self.browser.new_context(**{"viewport": {"width": 1280, "height": 720}, **options})
        self.contexts.append(context)
        if metered:
            context.add_init_script(SAVE_DATA)
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        hosts = ("", urlparse(url).netloc)
        page.on("request", lambda request: urlparse(request.url).netloc in hosts or self.problems.append(request.url))
        page.goto(url + query)
        before(page)
        page.wait_for_selector(ready)
        return page

    def open_again(self, query="", **options):
        """Opens the scene in the page that was opened with the same options, if there is one."""
        page = self.shared_pages.get(key := repr(sorted(options.items())))
        if page is None:
            return self.shared_pages.setdefault(key, self.open(query, **options))
        return open_link(page, query)


def open_link(page, query):
    """Opens another scene in the same page, and waits for its answer."""
    page.mouse.move(1, 1)
    page.evaluate(OPEN_LINK, query)
    page.wait_for_selector(READY)
    return page


def drawn(page, canvas=STAGE):
    """Returns the canvas's pixels as text, so that two drawings can be compared."""
    return page.eval_on_selector(canvas, "canvas => canvas.toDataURL()")


def colours(page, places):
    """Returns the colour of Explore's picture at each place, which is given as fractions of its width and height."""
    script = """(c, places) => places.map(([x, y]) =>
        [...c.getContext("2d").getImageData(x * c.width, y * c.height, 1, 1).data].slice(0, 3))"""
    return page.eval_on_selector(STAGE, script, places)


def place(page, x, y, canvas=STAGE):
    """Returns the position in the window that lies at these fractions of an element's width and height."""
    box = page.locator(canvas).first.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def point(page, x, y, canvas=STAGE):
    """Moves the mouse to these fractions of an element's width and height."""
    page.mouse.move(*place(page, x, y, canvas))


def upload(page, content, name="photo"):
    """Chooses a file with these bytes as the picture."""
    page.set_input_files(FILE, {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def click(page, text):
    """Clicks a button of Explore, and waits for the answer."""
    explore_control(page, text).click()
    settled(page)


def fits(page):
    """Returns whether the page needs no scrolling."""
    return page.evaluate(
        "document.documentElement.scrollHeight <= innerHeight && document.documentElement.scrollWidth <= innerWidth"
    )


def log_in(page, name, password):
    """Fills in Gradio's login form."""
    page.get_by_label("username").fill(name)
    page.get_by_label("password").fill(password)
    page.get_by_role("button", name="Login").click()
