from pathlib import Path

import pytest
import torch
from PIL import Image

from ssl_siamese.data.cache import Cache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.encoding import encode_all, encode_corpus
from ssl_siamese.models.backbone import Backbone


def with_mark(size, place, colour):
    picture = Image.new("RGB", size, "gray")
    picture.paste(colour, (*place, place[0] + 12, place[1] + 12))
    picture.save(path := Path(f"{size}{place}{colour}.png"))
    return path


@pytest.mark.parametrize(
    ("size", "place"), [((160, 90), (0, 0)), ((160, 90), (148, 78)), ((60, 400), (20, 70))]
)
def test_tiles_see_all_of_a_long_picture(backbone, size, place):
    pictures = [with_mark(size, place, colour) for colour in ("red", "blue")]
    assert torch.equal(*encode_all(pictures, Backbone(backbone)))
    assert not torch.equal(*encode_all(pictures, Backbone(backbone, tiles=True)))


def test_an_ordinary_photo_is_read_as_before_and_from_the_same_cache(backbone, monkeypatch):
    pictures = [with_mark(size, (30, 30), "red") for size in [(90, 60), (160, 90)]]
    samples = Samples(torch.empty(2, 0), torch.zeros(2).long(), ["a", "b"], pictures)

    def features(encoder):
        return encode_corpus(Corpus([], samples), encoder, Cache(Path()), print).train.inputs

    before, tiled, prepared = features(Backbone(backbone)), Backbone(backbone, tiles=True), []
    torch.testing.assert_close(encode_all(pictures, tiled)[0], before[0], atol=0.02, rtol=0.02)
    prepare = tiled.prepare
    monkeypatch.setattr(tiled, "prepare", lambda i: prepared.append(i.size) or prepare(i))
    after = features(tiled)
    assert torch.equal(after, features(tiled)) and prepared == [(160, 90)]
    assert not torch.equal(after[1], before[1])
    assert torch.equal(features(Backbone(backbone)), before)
