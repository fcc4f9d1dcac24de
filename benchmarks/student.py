"""A student who does the built-in lab in a browser, by the controls that its text names in quotation marks."""

import re

from playwright.sync_api import expect

from benchmarks.harness import explore_control
from benchmarks.screen import SETTLED
from vitdemo.app.services.storage.talk_files import LAB, read_talk_file

EXERCISES = read_talk_file(LAB).scenes
TAB = "[role=tabpanel]:visible"
MOST_TABS = 150


def named_controls(exercise):
    return re.findall("“(.+?)”", exercise.question.partition("\nCheck:")[2])


def button(within, name):
    """Finds a button by the first words of its name, so that a stand-in for translation may add others."""
    return within.get_by_role("button", name=re.compile(rf"^\s*{re.escape(name)}(\s|$)")).first


class Student:
    """Uses the mouse."""

    def __init__(self, page):
        self.page = page

    def press(self, control):
        control.click()

    def choose(self, select, option):
        select.select_option(option.get_attribute("value"))

    def slide(self, slider, stop):
        self.press(stop)

    def wait(self):
        self.page.wait_for_function(SETTLED)

    def use(self, name):
        """Presses a button, moves the patch size slider to a number, or chooses a size in the last list of sizes."""
        tab, option = self.page.locator(TAB), self.page.locator("option", has_text=re.compile(f"^{name}"))
        select = tab.locator("select:visible").filter(has=option).last
        if name.endswith(" px"):
            self.choose(select, select.locator(option))
        elif name.isdigit():
            self.slide(tab.get_by_role("slider", name="Patch size"), explore_control(self.page, name))
        else:
            self.press(button(tab, name))
        self.wait()

    def do_the_lab(self):
        """Yields (number, exercise, stage) when the page is at rest: on "opened", "checked" and "answered"."""
        page = self.page
        self.press(page.locator("[data-part=lab]"))
        for number, exercise in enumerate(EXERCISES, 1):
            if number > 1:
                self.press(button(page, "Next scene"))
            expect(page.locator("[data-part=sceneTitle]")).to_contain_text(exercise.title, timeout=60_000)
            self.wait()
            yield number, exercise, "opened"
            for name in named_controls(exercise):
                self.use(name)
            yield number, exercise, "checked"
            self.press(button(page, "Show the answer"))
            yield number, exercise, "answered"
        self.press(button(page, "Leave"))


class TouchStudent(Student):
    def press(self, control):
        control.tap()


class KeyboardStudent(Student):
    def reach(self, control):
        """Presses Tab, or Shift and Tab, until the control has the focus. In a grid, it presses the arrow keys."""
        direction = """(node) => {
          if (node !== document.activeElement && node.closest("[role=grid]")?.contains(document.activeElement)) {
            const [to, from] = [node, document.activeElement].map((cell) => cell.getBoundingClientRect());
            if (Math.abs(to.top - from.top) > 2) return to.top < from.top ? "ArrowUp" : "ArrowDown";
            return to.left < from.left ? "ArrowLeft" : "ArrowRight";
          }
          const isPast = node.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING;
          return node === document.activeElement ? null : isPast ? "Shift+Tab" : "Tab";
        }"""
        handle = control.element_handle()
        for _ in range(MOST_TABS):
            if not (key := handle.evaluate(direction)):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"The Tab key does not reach {control}.")

    def press(self, control):
        self.reach(control)
        self.page.keyboard.press("Enter")

    def choose(self, select, option):
        self.reach(select)
        steps = option.evaluate("(option) => option.index - option.closest('select').selectedIndex")
        self.arrows(steps, "ArrowUp", "ArrowDown")

    def slide(self, slider, stop):
        self.reach(slider)
        wanted = stop.evaluate("(stop) => [...stop.parentNode.children].indexOf(stop)")
        self.arrows(wanted - int(slider.input_value()), "ArrowLeft", "ArrowRight")

    def arrows(self, steps, back, forward):
        for _ in range(abs(steps)):
            self.page.keyboard.press(forward if steps > 0 else back)
