"""Helpers for the tests that drive the page in a browser. The `visit` fixture in conftest.py opens the page."""

from benchmarks.harness import settled

STAGE, FILE = ".explore .stage canvas", ".explore [type=file]"
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
# A script that lists the visible controls for which a screen reader has no name.
UNLABELLED = """() => [...document.querySelectorAll(".vd :is(button, input, select, canvas[role])")].filter((control) =>
    control.getClientRects().length
    && !(control.ariaLabel || control.labels?.length || (control.matches("button") && control.textContent.trim()))
).map((control) => control.outerHTML)"""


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
    page.locator(".explore").get_by_role("button", name=text, exact=True).click()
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
