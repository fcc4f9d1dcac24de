"""Regressors: their values, maps and reviews, in Python, on the command line, over HTTP and on the page."""

import json
from pathlib import Path

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from playwright.sync_api import expect
from torch import nn
from typer.testing import CliRunner

import vitdemo
from benchmarks import harness
from tests.helpers import DOG, close
from tests.helpers.discs import OUTPUTS, disc_regressor, write_discs
from tests.helpers.hosts import launched
from tests.helpers.pages import Visits, click, open_link
from vitdemo.cli import app as command
from vitdemo.figures.class_rows import class_rows
from vitdemo.text import change_text, number_text


class Scaled(nn.Module):
    def forward(self, values):
        return 100 * values


class MeanOfBins(nn.Module):
    """Age estimators often end in the expected value of a softmax over the ages."""

    def forward(self, logits):
        return logits.softmax(dim=1) @ torch.arange(float(logits.shape[1]))[:, None]


def tiny(kind, outputs, *last_layers):
    torch.manual_seed(0)
    if kind == "vit":
        sizes = {"img_size": 64, "embed_dim": 16, "depth": 3, "num_heads": 2}
        network = timm.models.VisionTransformer(num_classes=outputs, **sizes)
        nn.init.normal_(network.head.weight)
        return nn.Sequential(network, *last_layers).eval()
    blocks = [nn.Sequential(nn.Conv2d(3 if place == 0 else 8, 8, 3, 2, 1), nn.ReLU()) for place in range(4)]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, outputs), *last_layers).eval()


def regressor(network, labels=None):
    return vitdemo.load(network, task="regression", labels=labels)


def test_a_value_has_four_digits_or_is_whole():
    values = [49.3217, 250_312.4, -0.0123456, 99.9996, 0, 3e-7]
    assert list(map(number_text, values)) == ["49.32", "250,312", "-0.01235", "100.0", "0.000", "3.000e-07"]
    changes = [(-1.254, 49.3), (0.004, 49.3), (1200.4, 250_000), (0, 0)]
    assert [change_text(*each) for each in changes] == ["▼ 1.25", "", "▲ 1,200", ""]


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_written_value_is_within_a_thousandth_of_the_true_one(value):
    assert float(number_text(value).replace(",", "")) == pytest.approx(value, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("kind", "outputs", "last_layers"),
    [
        ("vit", 1, []),
        ("vit", 1, [nn.Sigmoid()]),
        ("vit", 2, [nn.Sigmoid()]),
        ("cnn", 2, []),
        ("cnn", 1, [nn.Sigmoid()]),
        ("cnn", 1, [nn.Sigmoid(), Scaled()]),
        ("cnn", 10, [MeanOfBins()]),
    ],
)
def test_the_outputs_are_what_the_owners_model_returns_and_each_has_a_map(kind, outputs, last_layers):
    theirs = tiny(kind, outputs, *last_layers)
    explanation = vitdemo.explain(regressor(theirs), DOG, frame="crop")
    close(explanation.outputs, theirs(explanation.pixels[None])[0], 1e-4)
    assert [each.value for each in explanation.top()] == explanation.outputs.tolist()
    assert explanation.model.precision == "fp32" and explanation.model.labels[0].startswith("value")
    for target in range(len(explanation.outputs)):
        assert explanation.class_map(target).std() > 0


def test_an_outputs_map_and_curves_ignore_the_other_outputs():
    theirs = tiny("vit", 2)
    before = vitdemo.explain(regressor(theirs, ["age", "price"]), DOG)
    theirs[0].head.weight.data[1] = -3 * theirs[0].head.weight.data[0]
    after = vitdemo.explain(regressor(theirs, ["age", "price"]), DOG)
    close(after.class_map(), before.class_map("age"), 1e-4)
    close(after.class_map("price"), -3 * after.class_map("age"), 1e-4)
    curves = after.deletion_curves(after.class_map("price"), "price")
    assert curves.to_dict()["values"]["most"][0] == pytest.approx(after.prediction("price").value, abs=1e-4)

    edited = after.edited(vitdemo.Edits(erased=(0, 1, 2, 3, 4, 5)))
    [row, _], change = class_rows(edited, vitdemo.View()), float(edited.outputs[0] - after.outputs[0])
    assert row["change"][0] == ("▲" if change > 0 else "▼") and row["probability"] is None
    assert float(row["change"][2:]) == pytest.approx(abs(change), abs=1e-3)
    assert edited.to_dict()["predictions"][1] == {"index": 1, "label": "price", "value": float(edited.outputs[1])}


def test_what_has_no_meaning_for_a_regressor_is_refused():
    model = regressor(tiny("vit", 2), ["age", "price"])
    explanation = vitdemo.explain(model, DOG)
    for refused in [
        lambda: explanation.probabilities,
        lambda: explanation.untouched_probabilities,
        lambda: explanation.prediction().probability,
        lambda: explanation.deletion_curves(explanation.class_map()).probabilities,
        lambda: explanation.class_map("age", against="price"),
        lambda: vitdemo.View.from_options(model, None, against=1),
        lambda: vitdemo.evaluate(model, {"age": [DOG]}),
        lambda: vitdemo.load(model, "bf16"),
        lambda: vitdemo.load(model, task="regression", multi_label=True),
    ]:
        with pytest.raises(vitdemo.InputError, match=r"regressor|bf16"):
            refused()
    with pytest.raises(vitdemo.InputError, match="ends in a softmax"):
        regressor(tiny("vit", 2, nn.Softmax(dim=1)))
    with pytest.raises(vitdemo.InputError, match="one label for each output"):
        regressor(model, ["age"])


def test_a_saved_regressor_keeps_its_task_in_a_format_that_older_releases_refuse(tmp_path):
    for name, theirs in {
        "vit": tiny("vit", 1, nn.Sigmoid()),
        "cnn": timm.create_model("test_resnet", num_classes=1),
    }.items():
        (model := regressor(theirs, ["age"])).save(tmp_path / name)
        assert json.loads((tmp_path / name / "vitdemo-model.json").read_text())["format"] == 3
        assert vitdemo.explain(vitdemo.load(tmp_path / name), DOG).top() == vitdemo.explain(model, DOG).top()
    vitdemo.load(tiny("vit", 2)).save(tmp_path / "classifier")
    assert json.loads((tmp_path / "classifier/vitdemo-model.json").read_text())["format"] == 1


@pytest.mark.parametrize("kind", ["vit", "cnn"])
def test_a_regressors_sigmoid_is_never_applied_twice(kind):
    with pytest.raises(vitdemo.InputError, match="ends in a sigmoid"):
        vitdemo.load(regressor(tiny(kind, 1, nn.Sigmoid())), task="binary")
    assert vitdemo.load(regressor(tiny(kind, 1)), task="binary").task == "binary"


def test_format_3_opens():
    model = vitdemo.load(Path(__file__).parent / "fixtures/model-format-3")
    assert (model.task, model.labels) == ("regression", ("age", "price"))
    assert vitdemo.explain(model, DOG).outputs.tolist() == pytest.approx([44.99, 389_487], rel=1e-3)


def test_the_review_measures_each_output_in_its_own_unit(tmp_path):
    truths, model = write_discs(tmp_path / "discs", 6), regressor(tiny("vit", 2), OUTPUTS)
    (tmp_path / "discs/images/005.png").write_bytes(b"no")
    review, truths = vitdemo.evaluate(model, tmp_path / "discs"), truths[:5]
    files = sorted((tmp_path / "discs/images").iterdir())[:5]
    errors = torch.stack([each.outputs for each in vitdemo.explain(model, files, frame="crop")]) - truths
    assert review.mean_absolute_error == pytest.approx(float(errors.abs().mean())) and len(review.left_out) == 1
    assert [each.mean_absolute_error for each in review.output_scores()] == pytest.approx(errors.abs().mean(dim=0))
    assert "does no better" in " ".join(review.notes) and json.dumps(review.to_dict(), allow_nan=False)

    sizes = (errors.abs() / truths.std(dim=0)).amax(dim=1)
    assert [each.place for each in review.mistakes()] == sizes.argsort(descending=True).tolist()
    [worst] = review.mistakes(1)
    assert review.explain(worst).prediction(worst.label).value == pytest.approx(worst.answer, abs=1e-4)
    dots = review.plot(Figure().add_subplot(), "price").collections[0].get_offsets()
    assert dots[:, 0].tolist() == truths[:, 1].tolist()
    for refused in (lambda: review.accuracy, lambda: review.shortcut("price")):
        with pytest.raises(vitdemo.InputError, match="regressor"):
            refused()


@pytest.mark.parametrize("column", OUTPUTS)
def test_training_on_measured_values_is_refused_even_if_they_are_whole_numbers(column, tmp_path):
    write_discs(tmp_path / "discs", 24)
    with pytest.raises(vitdemo.InputError, match="does not train regressors"):
        vitdemo.train(tmp_path / "discs", tmp_path / "run", label_column=column)


def test_the_commands_print_values(tmp_path):
    write_discs(tmp_path / "discs", 3)
    theirs = timm.create_model("test_vit", num_classes=1)
    timm.models._hub.save_for_hf(theirs, tmp_path / "mine", model_config={"label_names": ["diameter"]})

    def run(*arguments):
        result = CliRunner().invoke(command, [*map(str, arguments), "--task", "regression"], catch_exceptions=False)
        return result.stdout

    [answer] = json.loads(run("explain", DOG, "--model", tmp_path / "mine", "--json"))["predictions"]
    assert run("explain", DOG, "--model", tmp_path / "mine") == f"{DOG}: diameter {number_text(answer['value'])}\n"
    error = json.loads(run("evaluate", tmp_path / "mine", tmp_path / "discs", "--json"))["mean_absolute_error"]
    printed = run("evaluate", tmp_path / "mine", tmp_path / "discs")
    assert f"Mean absolute error: {number_text(error)} for “diameter”, on 3 pictures." in printed
    assert "The largest errors:" in printed and "%" not in printed


@pytest.fixture(scope="module")
def measurer():
    return regressor(disc_regressor(), OUTPUTS)


@pytest.mark.slow
def test_a_real_regressor_is_reviewed_in_a_report(measurer, browser, tmp_path):
    write_discs(tmp_path / "discs", 12)
    review = vitdemo.evaluate(measurer, tmp_path / "discs")
    diameter = review.output_scores()[0]
    assert diameter.mean_absolute_error < diameter.baseline_error / 2
    review.save(tmp_path / "report.html")
    with Visits(browser, (tmp_path / "report.html").as_uri()) as visits:
        page, [worst] = visits.open(ready=".viewer .class"), review.mistakes(1)
        expect(page.locator(".gallery button").first).to_have_attribute("title", worst.sentence)
        expect(page.locator(".caption")).to_contain_text(f"raise “{worst.label}”")
        expect(page.locator(".value-plot circle")).to_have_count(12)
        assert "%" not in page.locator("main").inner_text()


@pytest.mark.slow
def test_a_real_regressor_on_the_page_and_over_http(measurer, browser, tmp_path):
    write_discs(tmp_path / "discs", 8)
    with launched(lambda: vitdemo.create_app([measurer])) as url, Visits(browser, url) as visits:
        with harness.http(url) as client:
            picture = tmp_path / "discs/images/000.png"
            answers = harness.explain_over_http(client, picture.read_bytes(), measurer.name, None)["predictions"]
        expected = vitdemo.explain(measurer, picture).outputs.tolist()
        assert [each["value"] for each in answers] == pytest.approx(expected, rel=1e-4)

        page = visits.open()
        expect(page.locator(".explore .class .name")).to_have_text(OUTPUTS)
        click(page, "Why this value")
        expect(page.locator(".explore .caption")).to_contain_text("raise “diameter”")
        expect(page.locator(".explore .under .legend")).to_contain_text("lowers")
        expect(page.get_by_placeholder("rather than…")).to_be_hidden()
        assert "%" not in page.locator(".explore .classes").inner_text()

        harness.drop_files(page, tmp_path / "discs")
        page.wait_for_selector('.folder[aria-busy="false"] .gallery button')
        expect(page.locator(".folder .headline")).to_contain_text("Mean absolute error")
        for label in OUTPUTS:
            page.get_by_label("Output to plot").get_by_role("button", name=label).click()
            page.locator(".value-plot circle").last.click()
            expect(page.locator(".explore .caption")).to_contain_text(f"raise “{label}”")

        shown = page.locator(".page-of-review:not([hidden])")
        page.get_by_label("What to see").get_by_role("button", name="Changes").click()
        expect(shown.locator(".verdict")).to_contain_text("not tested", timeout=120_000)
        blurred = shown.get_by_role("listitem").filter(has_text="Blurred")
        blurred.locator("summary").click()
        expect(blurred.get_by_role("row")).to_contain_text(["Error before", *OUTPUTS])
        page.get_by_label("What to see").get_by_role("button", name="Similar").click()
        expect(shown.locator(".neighbours button")).to_have_count(5, timeout=120_000)
        with page.expect_download() as download:
            page.get_by_role("button", name="Report").click()
        assert "Error before" in download.value.path().read_text()

        open_link(page, "?tab=inside&step=9")
        expect(page.get_by_role("button", name="No softmax")).to_be_visible()
