import os
import unicodedata
from pathlib import Path

import pytest

from ssl_siamese.data import Folder
from ssl_siamese.errors import InputError


def read(**options):
    """Return the training and test images' labels by id, with None for the pool."""
    classes, *parts = Folder(path="photos", **options).read()
    names = [*classes, None]
    return [p and dict(zip(p.ids, (names[at] for at in p.labels), strict=True)) for p in parts]


def table(text, encoding="utf-8"):
    Path("labels.csv").write_bytes(text.encode(encoding))
    return read(labels="labels.csv")[0]


def test_litter_is_neither_class_nor_image_and_the_pool_is_no_class(photos):
    litter = [".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png", "cat/._a.jpg", "outputs/x/a.png"]
    pool = ["Unlabelled/a.png", "loose.png", "unlabeled/2024/a.JPG"]
    root = photos("cat/a.png", "猫/deep/a.webp", "old run/sprite.png", *litter, *pool)
    for name in ("Thumbs.db", "cat/notes.txt", "old run/job.json"):
        (root / name).touch()
    (root / "cat" / "loop").symlink_to(root.absolute())
    assert read() == [{"cat/a.png": "cat", "猫/deep/a.webp": "猫"} | dict.fromkeys(pool), None]


def test_the_test_folder_shares_the_training_classes(photos):
    photos(*(f"{number}/a.png" for number in range(12)), "test/10/a.png", "test/2/a.png")
    classes, _, test = Folder(path="photos").read()
    assert classes == [str(number) for number in range(12)] and test.labels.tolist() == [10, 2]
    photos("test/12/a.png")
    with pytest.raises(InputError, match="test class '12'"):
        read()


def test_train_is_a_wrapper_only_among_reserved_names(photos):
    photos("train/cat/a.png", "train/dog/a.png", "val/dog/a.png", "test/a.png")
    assert list(read()[0].values()) == [None, "cat", "dog", "dog"]
    photos("bus/a.png")
    assert read()[0]["train/cat/a.png"] == "train"


CLEAN = "file,label\n2023/a.png,NA\n2024/ä.png,007\n2024/c.png,\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("/", "\\"),
        CLEAN.replace(",", " , ").replace("\n", "\n\n,\n"),
        CLEAN.replace("file,label", "My labels\n\nFile Name,Label"),
        CLEAN.replace("file,label\n", ""),
        CLEAN.replace("file,label", "Datei,Klasse"),
        CLEAN.replace("\n20", "\nC:\\Users\\me\\photos\\20"),
        unicodedata.normalize("NFD", CLEAN),
        '"note";"class";"path"\n"x, y";"NA";"A.PNG"\n;007;ä\n;007;./2024/ä.png',
    ],
)
def test_a_table_as_spreadsheets_save_it(photos, text):
    photos("2023/a.png", "2024/ä.png", "2024/c.png")
    assert table(text) == {"2023/a.png": "NA", "2024/c.png": None, "2024/ä.png": "007"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("x/a.png,Cat\nb.png,cat", "'Cat' and 'cat'"),
        ("b.png,cat\nb.png,dog", "line 3: b.png has two labels"),
        ("gone.png,cat", "no image 'gone.png'"),
        ("a.png,cat", "could be x/a.png or y/a.png"),
        ("b.png,cat, tabby", "more than 2 cells"),
        ('b.png,"cat\nx/a.png,dog', "stray quote"),
        ("b.png,", "no image in photos has a label"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(photos, rows, cause):
    photos("x/a.png", "y/a.png", "b.png")
    with pytest.raises(InputError, match=cause):
        table(f"file,label\n{rows}")


def test_a_table_in_another_encoding_is_refused(photos):
    photos("a.png")
    with pytest.raises(InputError, match="CSV UTF-8"):
        table("file,label\na.png,Bär", "cp1252")


def test_a_table_adds_to_class_folders_and_corrects_them(photos):
    photos("cat/a.png", "cat/b.png", "unlabeled/c.png")
    assert list(table("file,label\nb.png,dog\nc.png,'=1+1").values()) == ["cat", "dog", "=1+1"]


def test_a_name_that_is_not_utf8_gets_an_id_that_is(photos):
    photos("cat/a.png", os.fsdecode(b"M\xe4rz.png"))
    assert "M\\xe4rz.png" in read()[0]
