"""Labels in a table: the layouts of Kaggle's sets, the ways in which spreadsheets save, and what must be refused."""

import io
import random
import shutil
import subprocess
import sys

import datasets as hugging_face
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import vitdemo
from benchmarks.common import VITDEMO
from tests.helpers.labelled_pictures import MEAN, STD, always_answering, blotches, write_kaggle_folder
from vitdemo.data.folders import read_files
from vitdemo.data.sources import open_data, open_splits
from vitdemo.data.table_options import OptionNeeded, TableLimits, TableOptions
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import find_among

LABELS = {"007": "NA", "008": "None", "009": "café", "010": "NA"}
CLEAN = "id,species\n" + "".join(f"{name},{label}\n" for name, label in LABELS.items())
EXPECTED = {f"train/{name}.png": label for name, label in LABELS.items()}
KAGGLE = [*EXPECTED, "test/007.png", "test/008.png", "test/011.png"]
SUBMISSION = {"sample_submission.csv": "id,species\n007,café\n008,NA\n011,None\n"}


def write(root, pictures, tables):
    for name, content in [*((name, b"") for name in pictures), *tables.items()]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def uploaded(pictures, tables, **options):
    """Reads files as the server reads an upload. None of them is on the disk."""
    files = dict.fromkeys(pictures, "") | tables
    contents = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    found = find_among((name.split("/"), lambda count=None, each=each: each[:count]) for name, each in contents.items())
    return read_files(*found, "The folder", True, TableOptions(**options))


def labels_of(pictures):
    return {picture.name: picture.label for picture in pictures}


SAVED_AS = {
    "clean": CLEAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows code page, semicolons": CLEAN.replace(",", ";").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").replace("é", "e\u0301"),
    "blank and padded": "\n" + CLEAN.replace(",", " ,\xa0").replace("\n", ",,\n,,,\n"),
    "title": f"sep=,\nMy labels,\n\n{CLEAN}",
    "no header": CLEAN.partition("\n")[2],
    "joined twice": CLEAN + CLEAN,
    "lost zeros": CLEAN.replace("\n00", "\n").replace("\n0", "\n"),
    "floats": "id;species\n7,0;NA\n8.0;None\n9.00;café\n10,0;NA\n",
    "kept as text": CLEAN.replace("007", '="007"').replace("008", "'008"),
    "extension": CLEAN.replace("\n0", "\n.\\train\\0").replace(",N", ".PNG,N").replace(",c", ".png,c"),
    "another machine": CLEAN.replace("\n0", "\n/kaggle/input/pets/train/0"),
    "index and folds": ",id,species,fold\n0,007,NA,1\n1,008,None,1\n2,009,café,0\n3,010,NA,0\n",
    "one-hot": "id,NA,None,café\n007,1,0,0\n008,0,1.0,0\n009,FALSE,,TRUE\n010,1,0,0\n",
    "other columns": "id,width,label\n007,64,NA\n008,64,None\n009,32,café\n010,32,NA\n",
    "names and numbers": "id,label,class_name\n007,0,NA\n008,1,None\n009,2,café\n010,0,NA\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_labels(form):
    splits = uploaded(KAGGLE, {"train.csv": SAVED_AS[form], **SUBMISSION})
    assert (labels_of(splits.train), splits.test, splits.left_out) == (EXPECTED, [], [])


@pytest.mark.parametrize("seed", range(20))
def test_any_table_that_pandas_writes_reads_back(seed):
    rng = random.Random(seed)
    names = rng.sample(["NA", "null", "a, b", 'say "hi"', "x;y", "猫", "Кот", "7", "sea lion"], 3)
    truth = {f"{number:04}": rng.choice(names) for number in rng.sample(range(999), 30)}
    columns = {"photo": [name + rng.choice(["", ".jpg"]) for name in truth], "kind": list(truth.values())}
    file, frame = io.BytesIO(), pd.DataFrame(dict(rng.sample(sorted(columns.items()), 2)))
    frame.to_csv(file, sep=rng.choice(",;\t"), encoding=rng.choice(["utf-8", "utf-16"]), index=rng.random() < 0.5)
    splits = uploaded([f"pets/images/{name}.jpg" for name in truth], {"pets/list.csv": file.getvalue()})
    assert labels_of(splits.train) == {f"pets/images/{name}.jpg": label for name, label in truth.items()}


@pytest.mark.parametrize("name", ["train.csv", "labels.csv"])
def test_a_missing_picture_is_listed_and_never_taken_from_the_test_folder(name):
    table = CLEAN + "011,NA\n008,café\n009,café\n,NA\n1.2E+15,NA\n"
    splits = uploaded([*KAGGLE, "train/012.png"], {name: table})
    assert labels_of(splits.train).keys() == EXPECTED.keys() - {"train/008.png"} and len(splits.train) == 3
    assert splits.left_out == [
        "011: The table names this picture, but there is no such file.",
        "row 9: It names no picture.",
        "1.2E+15: A spreadsheet has rounded this id. Format its column as text, and enter the ids again.",
        "train/008.png: Its rows disagree, with “None” in row 3 and “café” in row 7.",
        "train/012.png: The table has no row for it.",
    ]


def test_an_id_that_fits_two_pictures_is_not_guessed():
    pictures = ["7.png", "007.png", "8.png", "8.jpg", "9.png"]
    assert labels_of(uploaded(pictures, {"a.csv": "id,label\n7,a\n8,a\n9,b\n"}).train) == {"9.png": "b"}
    assert labels_of(uploaded(pictures, {"a.csv": "id,label\n7,a\n007,b\n"}).train) == {"7.png": "a", "007.png": "b"}


FLAT = ["images/1.png", "images/2.png", "images/3.png", "images/4.png"]


@pytest.mark.parametrize(
    ("pictures", "tables", "sizes"),
    [
        (FLAT, {"a.csv": "id,kind,split\n1,a,train\n2,b,Training\n3,a,valid\n4,b,test\n"}, [2, 1, 1]),
        (FLAT, {"a.csv": "id,kind,is_valid\n1,a,False\n2,b,False\n3,a,False\n4,b,True\n"}, [3, 1, 0]),
        (FLAT, {"train.csv": "id,kind\n1,a\n2,b\n", "val.csv": "id,kind\n3,a\n", "test.csv": "id\n4\n"}, [2, 1, 0]),
        (FLAT, {"train.csv": "id,kind\n1,a\n2,b\n", "test.csv": "id,kind\n3,a\n4,a\n"}, [2, 0, 0]),
        (FLAT, {"train.csv": "id,kind\n1,a\n2,b\n", "classes.csv": "number,name\n1,ant\n2,bee\n"}, [2, 0, 0]),
        (
            FLAT,
            {"train.csv": "id,sex,kind\n1,f,a\n2,f,b\n3,m,b\n", "test.csv": "id,sex\n4,f\n", **SUBMISSION},
            [3, 0, 0],
        ),
        (["train/1.png", "train/2.png", "test/3.png"], {"a.csv": "id,kind\n1,a\n2,b\n3,a\n"}, [2, 0, 1]),
        (["train/1.png", "train/2.png", "train_masks/1.png"], {"train.csv": "id,kind\n1,a\n2,b\n"}, [2, 0, 0]),
        (
            ["train/train/1.png", "train/train/2.png", "test/test/1.png"],
            {"train.csv": "id,kind\n1,a\n2,b\n"},
            [2, 0, 0],
        ),
        (["images_1/1.png", "images_2/2.png"], {"a.csv": "id,kind\n1,a\n2,b\n"}, [2, 0, 0]),
        (
            ["train/1.png", "train/2.png", "valid/1.png"],
            {
                "train/_classes.csv": "file, a, b\n1.png,1,0\n2.png,0,1\n",
                "valid/_classes.csv": "file, a, b\n1.png,0,1\n",
            },
            [2, 1, 0],
        ),
    ],
)
def test_splits_come_from_a_column_from_tables_or_from_folders(pictures, tables, sizes):
    splits = uploaded(pictures, tables)
    assert [len(splits.train), len(splits.val), len(splits.test)] == sizes
    assert [picture.label for picture in splits.train[:2]] == ["a", "b"]


CLASS_FOLDERS = ["cat/1.png", "cat/2.png", "dog/3.png", "dog/4.png"]


@pytest.mark.parametrize(
    "tables",
    [
        {"notes.csv": "file,author\n1.png,Ann\n2.png,Bo\n3.png,Ann\n"},
        {"labels.csv": "file,label\ncat/1.png,0\ncat/2.png,0\ndog/3.png,1\n"},
        {"train.csv": b"\x00\x81 is no table"},
        {"classes.csv": "label,name\n0,cat\n1,dog\n", "cat/sizes.csv": "file,width\n1.png,20\n2.png,30\n"},
        {"sample_submission.csv": "id,label\n1,dog\n2,cat\n"},
    ],
)
def test_folders_of_classes_keep_their_meaning_beside_a_table(tables):
    assert labels_of(uploaded(CLASS_FOLDERS, tables).train) == {name: name[:3] for name in CLASS_FOLDERS}


@pytest.mark.parametrize(
    ("pictures", "tables", "option", "choices"),
    [
        (FLAT, {"a.csv": "id,breed,sex\n1,a,f\n2,b,f\n3,b,m\n"}, "label_column", ["breed", "sex"]),
        (FLAT, {"a.csv": "left,right,label\n1,2,a\n3,4,b\n"}, "picture_column", ["left", "right"]),
        (FLAT, {"a.csv": "id,label\n1,a\n2,b\n3,a b\n"}, "label_column", ["label"]),
        (FLAT, {"a.csv": "id,label\n1,a\n", "b.csv": "id,label\n1,b\n"}, "table", ["a.csv", "b.csv"]),
        (FLAT, {"a.csv": "id,y,old,new\n1,a,train,test\n2,b,test,train\n"}, "split_column", ["old", "new", "none"]),
        (
            ["train_big/1.png", "train_small/1.png"],
            {"a.csv": "id,y\n1,a\n"},
            "picture_folder",
            ["train_big", "train_small"],
        ),
        (CLASS_FOLDERS, {"a.csv": "id,label\n1,cat\n2,dog\n3,dog\n"}, "table", ["a.csv", "none"]),
        (CLASS_FOLDERS, {"a.csv": "id,label\n1,dog\n3,cat\n"}, "table", ["a.csv", "none"]),
    ],
)
def test_an_ambiguous_table_lists_its_readings_and_each_works(pictures, tables, option, choices):
    with pytest.raises(OptionNeeded, match=f"“{choices[-1]}”, with --{option.replace('_', '-')}") as raised:
        uploaded(pictures, tables)
    assert raised.value.choices == [(choice,) for choice in choices]
    assert all(uploaded(pictures, tables, **{option: choice}).train for choice in choices)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("id,age\n1,2.5\n2,3\n", {}, "“age” of train.csv holds measured values"),
        ("id,label\n1,Cat\n2,cat\n", {}, "“Cat” and “cat” may be one class"),
        ("id,label\n1,a\n2,b,c\n", {}, "Row 3 of train.csv has more cells"),
        ('id,label\n1,"a\n2,b\n', {}, "cannot be read as a table"),
        ("id,label\n1,кошка\n".encode("cp1251"), {}, "Save it as “CSV UTF-8”"),
        ("id,label\n9,a\n", {}, "No column of train.csv names a picture.*“9”.*images/1.png"),
        ("id,label\n", {}, "no rows"),
        ("id,label\n1,a\n", {"label_column": "kind"}, "no column “kind”. Its columns are “id” and “label”"),
        ("id,label\n1,a\n", {"table": "sample_submission.csv"}, "is a sample submission"),
        ('id,age\n1,"1,234"\n', {"outputs": ("age",)}, "decimal mark is not clear"),
        ("id,label\n1,a\n2,b\n", {"limits": TableLimits(rows=2)}, "too large.* 2 rows"),
        ("id,label" + "," * 50 + "\n1,a\n", {"limits": TableLimits(cells=99)}, "too large"),
        ("id,label\n1,a\n", {"limits": TableLimits(megabytes=0)}, "too large"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(table, options, cause):
    with pytest.raises(InputError, match=cause):
        uploaded(FLAT, {"train.csv": table, **SUBMISSION}, **options)


@pytest.mark.parametrize(
    ("table", "is_told"),
    [("id,age\n1,1\n2,2\n3,3\n", True), ("id,target\n1,25\n2,31\n3,40\n", True), ("id,label\n1,0\n2,1\n3,2\n", False)],
)
def test_training_says_when_quantities_may_have_become_classes(table, is_told):
    assert ("taken as the names of classes" in " ".join(uploaded(FLAT[:3], {"train.csv": table}).notes)) == is_told


def test_a_regressor_gets_values():
    table = {"train.csv": "id;weight;Age\n1;1.234,5;2,5\n2;7;40\n3;8;n/a\n"}
    splits = uploaded(FLAT[:3], table, outputs=("age", "weight"))
    assert [picture.values for picture in splits.train] == [(2.5, 1234.5), (40, 7)]
    assert splits.left_out == ["images/3.png: Its value is not a number: “n/a”."]
    options = TableOptions(outputs=("age",))
    frame = pd.DataFrame({"photo": blotches(2), "years": [2.5, 40]})
    columns = hugging_face.Dataset.from_dict(frame.to_dict("list"))
    for data in (frame, columns, TensorDataset(torch.rand(2, 3, 8, 8), torch.tensor([2.5, 40]))):
        assert [each.values for each in open_splits(data, options=options)[0].read().pictures] == [(2.5,), (40,)]


def test_only_the_users_own_table_names_files_outside_its_folder(tmp_path):
    secret = write(tmp_path, ["private/1.png"], {}) / "private/1.png"
    rows = f"file,label\n2.png,a\n{secret},b\n../private/1.png,b\n..\\private\\1.png,b\nfile://{secret},b\n"
    folder = write(tmp_path / "data", ["1.png", "2.png"], {"labels.csv": rows})
    zipped = open_data(shutil.make_archive(folder, "zip", folder))
    assert labels_of(zipped.train) == {"2.png": "a"}
    assert sum("outside the folder or zip" in line for line in zipped.left_out) == 3
    assert any("It is a URL" in line for line in zipped.left_out)
    assert labels_of(open_data(folder / "labels.csv").train)[secret.as_posix()] == "b"


def test_the_folder_of_pictures_can_be_named(tmp_path):
    write(tmp_path, KAGGLE, {"tables/train.csv": CLEAN, "tables/sample_submission.csv": CLEAN})
    frame = pd.read_csv(tmp_path / "tables/train.csv", keep_default_na=False)
    for data in (frame, frame.set_index("id"), tmp_path / "tables/train.csv", tmp_path / "tables"):
        with pytest.raises(InputError, match="--picture-folder"):
            open_data(data)
        splits = open_data(data, options=TableOptions(picture_folder=tmp_path / "train"))
        assert {picture.read(): picture.label for picture in splits.train} == {
            str(tmp_path / name): label for name, label in EXPECTED.items()
        }
    with pytest.raises(InputError, match="sample submission"):
        open_data(tmp_path / "tables/sample_submission.csv")


def test_class_numbers_are_the_models_own_unless_they_cannot_be():
    frame = pd.DataFrame({"image": blotches(12), "label": [*range(11), 2.0]})
    assert vitdemo.evaluate(always_answering(2, 11), frame).accuracy == 2 / 12
    with pytest.raises(InputError, match="labels="):
        vitdemo.evaluate(always_answering(2, 11), frame.assign(label=frame.label + 1))


def test_a_model_trained_on_class_numbers_is_scored_by_them(tmp_path):
    labels = [1, 2, 10] * 3
    run = vitdemo.train(list(zip(blotches(9), labels, strict=True)), tmp_path, epochs=1, depth=1, width=8, heads=1)
    assert run.record.classes == ("1", "2", "10")
    review = vitdemo.evaluate(vitdemo.load(run), list(zip(blotches(3, seed=1), [10, 10, 2], strict=True)))
    assert review.to_dict()["counts"] == {"2": 1, "10": 2}


def test_a_run_is_scored_without_the_normalisation_that_its_training_set_aside(tmp_path):
    for number, picture in enumerate(blotches(8)):
        (folder := tmp_path / "data" / ("train", "test")[number // 6] / "ab"[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        picture.save(folder / f"{number}.png")
    normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    data = {name: ImageFolder(tmp_path / "data" / name, normalise) for name in ("train", "test")}
    model = vitdemo.load(vitdemo.train(data, tmp_path / "run", epochs=1, depth=1, width=8, heads=1), "fp32")
    assert torch.equal(vitdemo.evaluate(model, data).losses, vitdemo.evaluate(model, tmp_path / "data").losses)


def test_training_takes_data_sets_and_gets_their_plain_pictures(tmp_path):
    for number, picture in enumerate(blotches(4)):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        picture.save(tmp_path / "ab"[number % 2] / f"{number}.png")
    augment = transforms.Compose([transforms.ColorJitter(0.5), transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    dataset = ImageFolder(tmp_path, augment)
    splits = open_data({"train": Subset(dataset, [0, 2]), "valid": Subset(dataset, [3])})
    assert [each.label for each in splits.train + splits.val] == ["a", "b", "b"] and dataset.transform is augment
    assert isinstance(splits.train[0].read(), Image.Image) and "transform was not used" in splits.notes[0]

    class Normalising(Subset):
        def __getitem__(self, place):
            return augment(blotches(1)[0]), place

        __getitems__ = None

    with pytest.raises(InputError, match="normalised or changed at random"):
        open_data(Normalising(dataset, [0, 1]))


@pytest.mark.slow
def test_help_and_explain_do_not_import_pandas(tmp_path):
    blotches(1)[0].save(tmp_path / "a.png")
    for arguments in (["--help"], ["explain", "a.png", "--model", "vit-ti16"]):
        command = [sys.executable, "-X", "importtime", "-m", "vitdemo", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
        assert "vitdemo.cli" in imports and " pandas\n" not in imports


@pytest.mark.slow
def test_one_command_goes_from_a_kaggle_folder_and_a_swin_checkpoint_to_a_report(tmp_path):
    swin = "swin_tiny_patch4_window7_224"
    torch.save(timm.create_model(f"{swin}.ms_in1k", pretrained=True).state_dict(), tmp_path / "swin.pth")
    write_kaggle_folder(tmp_path / "kaggle")
    command = [*VITDEMO, "evaluate", "swin.pth", "kaggle/", "--architecture", swin, "--out", "report.html"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stdout
    assert "train_images/009.jpg: “golden retriever”, not “lorikeet”" in printed and "007.jpg" not in printed
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "train_images/009.jpg" in report and "test_images" not in report
