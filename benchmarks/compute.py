"""Count a run's compute in units that do not depend on the machine."""

from pathlib import Path

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor, nn

from ssl_siamese.io.storage import write_json

FILE = "compute.json"
WITH_BACKWARD = 3


class Meter(Callback):
    """Counts the images trained on, and the FLOPs of every convolution and linear layer."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.images = self.flops = 0
        layers = [part for part in pl_module.modules() if isinstance(part, nn.Conv2d | nn.Linear)]
        self.hooks = [layer.register_forward_hook(self._count) for layer in layers]
        self.first = layers[0]

    def _count(self, layer: nn.Conv2d | nn.Linear, inputs: object, output: Tensor) -> None:
        learns = torch.is_grad_enabled()
        self.images += len(output) * (learns and layer is self.first)
        self.flops += 2 * output.numel() * layer.weight[0].numel() * WITH_BACKWARD**learns

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for hook in self.hooks:
            hook.remove()
        counts = {"images": self.images, "tflop": round(self.flops / 1e12, 2)}
        write_json(Path(trainer.default_root_dir, FILE), counts)
