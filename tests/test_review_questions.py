"""The page's questions about a reviewed folder: they agree with the library, and keep only what they may."""

import shutil
from itertools import islice
from pathlib import Path

import pytest

import vitdemo
from tests.helpers.hosts import run_async
from tests.helpers.labelled_pictures import always_answering, blotches, load_tiny, tiny_network
from vitdemo.app import limits
from vitdemo.app.services.storage.folder_store import FolderStore
from vitdemo.app.tabs import review as questions
from vitdemo.app.tabs.folder_question import FolderWork
from vitdemo.review.reporting.summary import summary
from vitdemo.review.scoring.picture_reader import Reader

CLASSES = ["a", "b"]


def write_blotches(folder, splits, count, seed=0):
    for number, (split, name) in enumerate((split, name) for split in splits for name in CLASSES):
        (folder / split / name).mkdir(parents=True)
        for place, picture in enumerate(blotches(count, seed + number)):
            picture.save(folder / split / name / f"{place}.png")
    return folder


class Asker:
    """Stands in for the server's event loop and its queues."""

    def __init__(self, tmp_path):
        self.store, self.folders = FolderStore(tmp_path), {}
        self.models = [load_tiny(tiny_network(2, seed), CLASSES) for seed in (0, 1)]

    def send(self, folder):
        async def receive():
            async def body():
                yield content

            name = await self.store.receive(body(), len(content), is_zip=True)
            self.folders[name] = self.store.use(name)
            return name

        content = Path(shutil.make_archive(folder, "zip", folder)).read_bytes()
        return run_async(receive())

    def steps(self, name, folder, **fields):
        question = questions.QUESTIONS[name]
        request = question.request_type(folder=folder, model="first", **fields)
        work = FolderWork(
            self.store, request, self.models, self.folders[folder], self.folders.get(fields.get("training"))
        )
        return question.answer(work, request)

    def ask(self, name, folder, **fields):
        *progress, last = self.steps(name, folder, **fields)
        assert all(0 <= reply["done"] < 1 and reply["stage"] for reply in progress) and last["done"] == 1
        return last


@pytest.fixture
def asker(tmp_path):
    return Asker(tmp_path)


def test_the_page_gets_the_librarys_answers(asker, tmp_path):
    data = write_blotches(tmp_path / "data", ("train", "test"), 5)
    folder, (review, earlier) = asker.send(data), (vitdemo.evaluate(model, data) for model in asker.models)
    scored, [mistake] = asker.ask("review", folder), review.mistakes(1)
    first = scored["summary"]["pictures"][0]
    assert scored["has_training_split"] and first["file"] == mistake.file

    found, expected = asker.ask("findings", folder, target=1)["found"], review.findings("b")
    assert [row["result"] for row in found["findings"]] == [each.verdict for each in expected]
    assert found["verdict"] == expected.verdict
    costly_in_few = [each.fall >= 0.1 and not each.is_strong for each in expected]
    assert [row["cost"].endswith("but under 3 pictures") for row in found["findings"]] == costly_in_few
    table = next(row["table"] for row in found["findings"] if row["title"] == "Grey")
    assert {row[0]: int(row[3]) for row in table[1:]} == {
        each[0]: each[1] for each in review.under("grey").class_scores()
    }

    neighbours = asker.ask("similar", folder, picture=first["id"])["similar"]["neighbours"]
    assert [each["title"].partition(":")[0] for each in neighbours] == [
        each.file for each in review.nearest(mistake, data)
    ]
    doubtful = [
        each["file"] for group in asker.ask("doubtful", folder)["doubtful"]["groups"] for each in group["pictures"]
    ]
    assert doubtful == [each.file for each in review.doubtful_labels(data)]

    groups, comparison = (
        asker.ask("comparison", folder, before="second")["comparison"]["groups"],
        earlier.compare(review),
    )
    assert [[each["file"] for each in group["pictures"]] for group in groups] == [comparison.fixed, comparison.broken]
    assert comparison.fixed or comparison.broken
    for tile in (each for group in groups for each in group["pictures"]):
        old, new = (
            dict(zip(each.outcomes().files, each.outcomes().answers, strict=True)) for each in (earlier, review)
        )
        assert tile["lines"] == [f"was {old[tile['file']]}", f"now {new[tile['file']]}"] and not tile["wrong_answer"]
    on_training = asker.ask("comparison", asker.send(data / "test"), before="second", before_is_training=True)
    assert "The first model was trained on these" in on_training["comparison"]["verdict"]


def test_the_cues_start_with_the_class_that_draws_the_wrong_answers():
    pictures = {"a": blotches(4, 0), "b": blotches(3, 1), "c": blotches(1, 2)}
    review = vitdemo.evaluate(always_answering(2, list(pictures)), pictures)
    assert summary(review)["true_classes"] == [(2, "c"), (0, "a"), (1, "b")]


def test_each_picture_is_embedded_once_even_across_a_stop(asker, tmp_path, monkeypatch):
    folder = asker.send(write_blotches(tmp_path / "data", ("",), 2))
    training = asker.send(write_blotches(tmp_path / "training", ("",), 6, seed=9))
    passed, run = [], Reader.run
    monkeypatch.setattr("vitdemo.review.scoring.picture_reader.BATCH_PATCHES", 32)
    monkeypatch.setattr(Reader, "run", lambda self, pictures, batch: passed.extend(batch) or run(self, pictures, batch))
    asker.ask("doubtful", folder)
    assert len(passed) == 4
    list(islice(asker.steps("doubtful", folder, training=training), 4))
    assert 4 < len(passed) < 16
    asker.ask("doubtful", folder, training=training)
    assert "12 pictures" in asker.ask("similar", folder, training=training)["similar"]["verdict"] and len(passed) == 16


def test_reviews_are_bounded_and_go_with_their_folder_or_model(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "REVIEWED_PICTURES", 2 * limits.PICTURES_OF_A_SMALL_REVIEW)
    asker = Asker(tmp_path)
    folder, training, third = (asker.send(write_blotches(tmp_path / name, ("",), 2)) for name in "xyz")

    def kept():
        return asker.store.reviews.weight / limits.PICTURES_OF_A_SMALL_REVIEW

    asker.ask("doubtful", folder, training=training)
    assert kept() == 2
    asker.store.delete(training)
    assert kept() == 1
    asker.ask("comparison", third, before="second")
    assert kept() == 2
    asker.store.reviews.forget_results_of(asker.models[1])
    assert kept() == 1
    asker.ask("comparison", third, before="second")  # Work that was under way still has the dropped model.
    assert kept() == 1 and asker.store.reviews.values()[0].review.scores.logits is None
    asker.store.delete(third)
    assert kept() == 0
    with pytest.raises(vitdemo.InputError, match="no such picture"):
        asker.ask("similar", folder, picture=99)


def test_a_report_refuses_results_of_another_review(tmp_path):
    data = {name: blotches(2, seed) for seed, name in enumerate(CLASSES)}
    review, other = (vitdemo.evaluate(load_tiny(tiny_network(2, seed), CLASSES), data) for seed in (0, 1))
    of_other_data = vitdemo.evaluate(review.model, {"a": data["b"]}).cues("a")
    wrong = [("findings", other.cues("a")), ("findings", [of_other_data]), ("under", {"grey": 0}), ("before", "model")]
    for name, value in wrong:
        with pytest.raises(vitdemo.InputError, match=f"`{name}` must be"):
            review.save(tmp_path / "report.html", **{name: value})
    assert not list(tmp_path.iterdir())
