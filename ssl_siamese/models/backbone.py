"""A pretrained vision model with its own preprocessing, from Hugging Face, timm or a folder."""

import copy
import hashlib
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ssl_siamese.data.encoding import BATCH_SIZE
from ssl_siamese.data.pictures import is_long
from ssl_siamese.errors import InputError
from ssl_siamese.hardware import uses_bfloat16


class Backbone:
    """An encoder that gives a picture's features or, for fine-tuning, the model's crop of it.

    With ``tiles``, a long picture's features are the mean over squares that cover all of it.
    """

    tiles = False  # Models and pickles of version 1 saw only the centre.

    def __init__(self, name: str, frozen: bool = True, tiles: bool = False) -> None:
        self.frozen, self.tiles = frozen, frozen and tiles
        model, self.processor = _load(name)
        # A processor ends by scaling each channel. Two plain pictures show by how much, so that
        # its crops can be kept as bytes.
        black = self._process(Image.new("RGB", (96, 64), "black"))
        white = self._process(Image.new("RGB", (64, 96), "white"))
        if black.shape != white.shape:
            raise InputError(f"the backbone {name} does not bring all pictures to one size")
        self.side: int = max(black.shape)
        self.black = black.amin(dim=(1, 2), keepdim=True)
        self.span = white.amax(dim=(1, 2), keepdim=True) - self.black
        self.network = _PooledFeatures(model, self.black, self.span).eval()
        self.blank = torch.zeros_like(self.finish([torch.zeros_like(black).byte()[None]])[0])

    def to(self, device: str | torch.device) -> "Backbone":
        if self.frozen:
            self.network.to(device)
        return self

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(self.processor.to_json_string().encode())
        for weight in self.network.state_dict().values() if self.frozen else ():
            digest.update(weight.cpu().numpy().tobytes())
        return f"{'features' if self.frozen else 'crops'}-{digest.hexdigest()[:24]}"

    def prepare(self, image: Image.Image) -> Tensor:
        """Return ``[views, channels, height, width]``."""
        # Scaling a thin strip's short side up to the crop would take gigabytes.
        image = image.resize(
            (min(image.width, 8 * image.height), min(image.height, 8 * image.width))
        )
        views = [self._process(image)]
        if self.tiles and is_long(image.size):
            # Resized here, since the processor would trim each square's edges.
            height, width = views[0].shape[1:]
            for square in _squares(image):
                pixels = np.array(square.resize((width, height), Image.Resampling.BICUBIC))
                views.append(
                    self.black + torch.from_numpy(pixels).permute(2, 0, 1) / 255 * self.span
                )
        return ((torch.stack(views) - self.black) * (255 / self.span)).round().clamp(0, 255).byte()

    @torch.no_grad()
    def finish(self, prepared: Sequence[Tensor]) -> Tensor:
        batch = torch.cat(list(prepared))
        if not self.frozen:
            return batch
        device = self.network.black.device
        with torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16("auto", device)):
            parts = [self.network(part.to(device) / 255) for part in batch.split(BATCH_SIZE)]
        views = torch.cat(parts).float().cpu().split(list(map(len, prepared)))
        return torch.stack([features.mean(dim=0) for features in views])

    def new_network(self, input_shape: Sequence[int]) -> nn.Module:
        """Return a copy to fine-tune."""
        return copy.deepcopy(self.network)

    def saved(self) -> dict[str, Any]:
        """Return the library's own files, which its later versions go on reading."""
        with tempfile.TemporaryDirectory() as folder, _quiet_transformers():
            self.network.model.save_pretrained(folder)
            self.processor.save_pretrained(folder)
            files = {
                path.name: torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8)
                for path in sorted(Path(folder).iterdir())
            }
        return {"backbone": files, "frozen": self.frozen, "tiles": self.tiles}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Backbone":
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in saved["backbone"].items():
                Path(folder, Path(name).name).write_bytes(content.numpy().tobytes())
            return cls(folder, saved["frozen"], saved.get("tiles", False))

    def _process(self, image: Image.Image) -> Tensor:
        return self.processor(images=image, return_tensors="pt")["pixel_values"][0]


class _PooledFeatures(nn.Module):
    black: Tensor
    span: Tensor

    def __init__(self, model: Any, black: Tensor, span: Tensor) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("black", black.clone())
        self.register_buffer("span", span.clone())

    def forward(self, images: Tensor) -> Tensor:
        tower = getattr(self.model, "vision_model", self.model)  # CLIP has a text tower too.
        output = tower(pixel_values=torch.addcmul(self.black, images, self.span))
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


def _squares(image: Image.Image) -> Iterator[Image.Image]:
    """Yield the fewest squares that cover the picture, evenly from end to end."""
    side, length = sorted(image.size)
    for start in np.linspace(0, length - side, math.ceil(length / side)).round().astype(int):
        left, top = (start, 0) if image.width > image.height else (0, start)
        yield image.crop((left, top, left + side, top + side))


def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModel  # Slow to import.

    options: dict[str, Any] = {
        "pretrained_model_name_or_path": _location(name),
        "trust_remote_code": False,
    }
    try:
        with _quiet_transformers(), torch.random.fork_rng(devices=[]):
            processor = AutoImageProcessor.from_pretrained(**options)
            model, loading = AutoModel.from_pretrained(
                **options, dtype=torch.float32, output_loading_info=True
            )
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the backbone {name} ({str(error).strip().splitlines()[0]}). Check the "
            "name. If this machine is offline, download the model's files elsewhere and add "
            "backbone=FOLDER, or train from scratch with recipe=strong"
        ) from error
    # A classifier's checkpoint has no pooler, and one of random weights would scramble features.
    if any(key.startswith("pooler.") for key in loading["missing_keys"]):
        model.pooler = None
    return model, processor


def _location(name: str) -> str:
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder)
    if "/" not in name:
        import timm

        if timm.is_model(name) and (known := timm.get_pretrained_cfg(name)) and known.hf_hub_id:
            return known.hf_hub_id
    return name


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
