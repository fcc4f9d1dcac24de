"""The glossary: its page in the manual, and the widget that explains a term."""

from benchmarks.harness import ROOT
from vitdemo.glossary import glossary, manual_page


def test_the_manual_prints_the_current_glossary():
    printed = (ROOT / "docs/glossary.md").read_text("utf-8")
    assert printed == manual_page(), "Run: python -m vitdemo.glossary > docs/glossary.md"
    assert "(docs/glossary.md)" in (ROOT / "README.md").read_text("utf-8")


def test_no_spelling_belongs_to_two_terms():
    spellings = [spelling.lower() for term in glossary() for spelling in (term["name"], *term["also"])]
    assert len(spellings) == len(set(spellings))
