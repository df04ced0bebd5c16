from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from ssl_siamese.data import Folder, encoding, pictures
from ssl_siamese.data.cache import Cache
from ssl_siamese.data.encoding import Pixels, encode_corpus
from ssl_siamese.errors import InputError

GRAY = np.kron([[0, 85], [170, 255]], np.ones((16, 24))).astype(np.uint8)


def turned():
    image = Image.fromarray(GRAY).transpose(Image.Transpose.ROTATE_90)
    exif = image.getexif()
    exif[0x0112] = 6
    return image, {"exif": exif}


def see_through():
    return Image.fromarray(np.dstack([0 * GRAY] * 3 + [255 - GRAY])), {}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("deep.png", lambda: (Image.fromarray(GRAY.astype(np.uint16) * 257), {})),
        ("float.tif", lambda: (Image.fromarray(GRAY / np.float32(255)), {})),
        ("turned.JPG", turned),
        ("alpha.png", see_through),
        ("palette.gif", lambda: (Image.fromarray(GRAY).convert("P"), {})),
        ("print.jpg", lambda: (Image.fromarray(GRAY).convert("CMYK"), {})),
        ("web.webp", lambda: (Image.fromarray(GRAY), {"lossless": True})),
    ],
)
def test_a_picture_opens_as_a_viewer_shows_it(name, make):
    image, options = make()
    image.save(name, **options)
    opened = np.asarray(pictures.open_picture(Path(name), 64), dtype=int)
    assert opened.shape == (32, 48, 3) and np.abs(opened - GRAY[..., None]).mean() < 2


def encoded():
    corpus = Folder(path="photos").load(0)
    return encode_corpus(corpus, Pixels(3, 8, 8), Cache(Path("cache")), lambda count: None)


def test_unreadable_files_are_skipped_in_the_pool_and_refused_if_labeled(photos, monkeypatch):
    root = photos("cat/a.jpg", "dog/a.jpg", "cut.jpg", "fine.jpg")
    (root / "cut.jpg").write_bytes((root / "cut.jpg").read_bytes()[:-60])
    (root / "empty.jpg").touch()
    Image.new("1", (100, 100)).save(root / "huge.png")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 9999)
    corpus = encoded()
    assert corpus.train.ids == ["cat/a.jpg", "dog/a.jpg", "fine.jpg"] and len(corpus.truth) == 3
    assert [cause.split()[2] for cause in corpus.skipped.values()] == ["damaged", "is", "more"]

    (root / "cut.jpg").rename(root / "dog" / "cut.jpg")
    with pytest.raises(InputError, match=r"labeled image dog/cut\.jpg"):
        encoded()


def test_the_cache_goes_by_content_and_keeps_an_interrupted_pass(photos, monkeypatch):
    root = photos("cat/a.png", "dog/a.png", "c.png", "d.png")
    opened, fails_at = [], [3]

    def counting(picture, side):
        opened.append(picture.name)
        if len(opened) in fails_at:
            raise KeyboardInterrupt
        return pictures.open_picture(picture, side)

    monkeypatch.setattr(encoding, "open_picture", counting)
    monkeypatch.setattr(encoding, "CHUNK_SIZE", 2)
    with pytest.raises(KeyboardInterrupt):
        encoded()
    opened.clear(), fails_at.clear()
    before = encoded().train.inputs
    assert sorted(opened) == ["c.png", "d.png"]

    (root / "c.png").rename(root / "cat" / "c.png")
    photos("d.png")
    after = encoded().train.inputs
    assert opened[2:] == ["d.png"] and torch.equal(after[1], before[0])
