"""Any vision model of transformers or timm, from pictures in 0..1 to one vector each."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ssl_siamese.models.backbones import dinov2, pretrained
from ssl_siamese.models.backbones.patterns import DEPTH


class PooledFeatures(nn.Module):
    black: Tensor
    span: Tensor
    mean_pooled = False

    def __init__(self, model: Any, black: Tensor, span: Tensor) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("black", black.clone())
        self.register_buffer("span", span.clone())
        if hasattr(model.config, "mask_ratio"):  # A masked autoencoder would hide most patches.
            model.config.mask_ratio = 0.0

    @torch.no_grad()
    def choose_pooling(self, images: Tensor) -> None:
        """Tokens with no pooler and no class token are averaged, as their own classifiers do."""
        names = " ".join(name for name, _ in self.model.named_parameters())
        if not any(word in names for word in ("cls_token", "class_emb", "class_token")):
            first, self.mean_pooled = self(images), True
            self.mean_pooled = not torch.equal(first, self(images))

    def weights(self) -> Iterator[Tensor]:
        return iter(self.state_dict().values())

    def as_files(self, processor: Any) -> dinov2.Files:
        return pretrained.as_files(self.model, processor)

    def use_int8(self, wanted: bool) -> None:
        """It has no such way."""

    def forward(self, images: Tensor) -> Tensor:
        return self._pooled(self._output(images))

    def with_tokens(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features, and ``[n, tokens, width]`` from a block or stage near ``DEPTH``."""
        output = self._output(images, output_hidden_states=True)
        states = output.hidden_states[round(DEPTH * (len(output.hidden_states) - 1))]
        # The first of a row of tokens is the class token, if there is one.
        return self._pooled(output), states.flatten(2).mT if states.ndim == 4 else states[:, 1:]

    def _output(self, images: Tensor, **more: Any) -> Any:
        tower = getattr(self.model, "vision_model", self.model)  # CLIP has a text tower too.
        if tower.config.model_type == "vit_mae":  # It shuffles the patches by this noise.
            patches = torch.arange(tower.embeddings.patch_embeddings.num_patches)
            more["noise"] = patches.to(images.device).expand(len(images), -1)
        return tower(pixel_values=torch.addcmul(self.black, images, self.span), **more)

    def _pooled(self, output: Any) -> Tensor:
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states.mean(dim=1) if self.mean_pooled else states[:, 0]
