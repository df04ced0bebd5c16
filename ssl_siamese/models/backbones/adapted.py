"""A frozen backbone whose features are followed by the strengths of a pool's patterns."""

import hashlib
import io
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.cache.feature_cache import UNREADABLE, FeatureCache, digest_of
from ssl_siamese.data.images.encoding import BATCH_SIZE, Counting
from ssl_siamese.data.images.pictures import Picture
from ssl_siamese.data.images.reading import Reading
from ssl_siamese.errors import InputError
from ssl_siamese.models.backbones.backbone import Backbone
from ssl_siamese.models.backbones.patterns import Patterns

log = logging.getLogger(__name__)

SAMPLE_SIZE = 256


class AdaptedBackbone(Backbone):
    """It shares ``frozen``'s network. One pass gives both kinds of feature."""

    def __init__(self, frozen: Backbone, patterns: Patterns) -> None:
        vars(self).update(vars(frozen))
        self.patterns, self.width = patterns.to(self.device), len(frozen.blank)
        self.blank = torch.zeros(self.width + len(patterns.directions))
        values = (torch.as_tensor(value).cpu() for value in vars(patterns).values())
        self.digest = hashlib.sha256(b"".join(v.numpy().tobytes() for v in values)).hexdigest()[:24]

    @property
    def key(self) -> str:
        return f"{super().key}-patterns-{self.digest}"

    @property
    def parts(self) -> dict[str, slice]:
        return {super().key: slice(self.width)}

    def to(self, device: str | torch.device) -> Backbone:
        self.patterns = self.patterns.to(super().to(device).device)
        return self

    def of_views(self, views: Tensor) -> Tensor:
        features, tokens = self.network.with_tokens(views)
        return torch.cat([features.float(), self.patterns.strengths(tokens).float()], dim=1)

    def joined(self, of_views: Tensor) -> Tensor:
        own, strengths = of_views[:, : self.width], of_views[:, self.width :]
        return torch.cat([own.mean(dim=0), self.patterns.features(strengths)])

    def saved(self) -> dict[str, Any]:
        """A hub's backbone is only named. A folder's is kept whole, since folders move."""
        if self.name is None or Path(self.name).expanduser().is_dir():
            return self._whole()
        named = {"name": self.name, "probe": self.probe(), "patterns": self._patterns()}
        reading = self.reading and asdict(self.reading)
        return named | {"tiles": self.tiles, "precision": self.preferred, "reading": reading}

    @classmethod
    def from_saved(cls, saved: dict[str, Any], data_dir: Path | None = None) -> Backbone:
        if "backbone" in saved:
            return cls(Backbone.from_saved(saved), Patterns(**saved["patterns"]))
        frozen = Backbone(saved["name"], tiles=saved["tiles"], data_dir=data_dir)
        if not frozen.is_as_probed(saved["probe"]):
            raise InputError(
                f"the backbone {saved['name']} has other weights than it was made with"
            )
        frozen.preferred, frozen.reading = saved["precision"], Reading.from_saved(saved["reading"])
        return cls(frozen.to("cpu"), Patterns(**saved["patterns"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return AdaptedBackbone.from_saved, (self._whole(),)

    def _whole(self) -> dict[str, Any]:
        return super().saved() | {"patterns": self._patterns()}

    def _patterns(self) -> dict[str, Any]:
        return asdict(self.patterns.to(torch.device("cpu")))


class PatternLearner:
    """Finds the patterns of some pictures, once.

    The sample goes by the pictures' content, so new labels and new file names keep the patterns.
    """

    def __init__(
        self, backbone: Backbone, pictures: Sequence[Picture], cache: FeatureCache | None
    ) -> None:
        digests = cache.digests(pictures) if cache else map(digest_of, pictures)
        by_digest = dict(zip(digests, pictures, strict=True))
        chosen = sorted(by_digest.keys() - {UNREADABLE})[:SAMPLE_SIZE]
        self.backbone, self.sample = backbone, [by_digest[digest] for digest in chosen]
        self.key = hashlib.sha256(b"".join(chosen)).digest()
        self.store = cache and cache.store(f"{backbone.key}-patterns")

    def cached(self) -> Patterns | None:
        content = self.store and self.store.get([self.key]).get(self.key)
        return Patterns(**torch.load(io.BytesIO(content), weights_only=True)) if content else None

    def patterns(self, counting: Counting) -> Patterns | None:
        """Return ``None`` if the backbone shows no tokens, or no picture can be read."""
        if found := self.cached():
            return found
        if not self.backbone.has_tokens:
            log.info("The features stay frozen: %s shows no patch tokens.", self.backbone.name)
            return None
        with counting("Finding patterns", len(self.sample)) as advance:
            features, tokens = self._read(advance)
        if not tokens:
            return None
        learned = Patterns.learn(torch.stack(features), tokens)
        # Another process may have come first, and its last bits may differ.
        if self.store and not (found := self.cached()):
            torch.save(asdict(learned), buffer := io.BytesIO())
            self.store.put({self.key: buffer.getvalue()})
        return found or learned

    def _read(self, advance: Callable[[int], None]) -> tuple[list[Tensor], list[Tensor]]:
        backbone, features, tokens = self.backbone, [], []
        for start in range(0, len(self.sample), BATCH_SIZE):
            prepared = []
            for picture in (pictures := self.sample[start : start + BATCH_SIZE]):
                with suppress(InputError):  # The pass over all pictures names it.
                    prepared.append(backbone.read(picture))
            if prepared:
                parts = backbone.run(backbone.network.with_tokens, torch.cat(prepared))
                own, patches = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
                counts = list(map(len, prepared))
                features += [views.float().mean(dim=0) for views in own.split(counts)]
                tokens += patches.bfloat16().split(counts)
            advance(len(pictures))
        return features, tokens
