"""Networks that the paper does not have: two fast ones, and the field's yardstick."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from ssl_siamese.errors import require_choice, require_integer
from ssl_siamese.labeling.pooling import grid_means
from ssl_siamese.models.networks import Network

# Patterns fainter than this are noise, and are not brought up to size.
WHITENING_FLOOR = 0.008


class FastNet(Network):
    """Four convolutions with BatchNorm, none at full size, where a CPU waits on its memory.

    Args:
        input_shape: ``[channels, height, width]``. Small images are halved less often.
        width: The first layer's channels. The last two have four times as many.
        grid: The hidden features keep this many places across and down.
        dimensions: Of the embedding.
    """

    def __init__(
        self, input_shape: Sequence[int], width: int = 16, grid: int = 3, dimensions: int = 32
    ) -> None:
        _require_sizes(width=width, grid=grid, dimensions=dimensions)
        side = min(input_shape[-2:])
        body = nn.Sequential(
            *_block(nn.Conv2d(input_shape[0], width, 5, 1 + (side > 16), 2, bias=False)),
            *_block(_convolution(width, 2 * width), pool=side > 4),
            *_block(_convolution(2 * width, 4 * width), pool=side > 40),
            *_block(_convolution(4 * width), pool=side > 8),
            _GridMeans(grid),
            nn.Flatten(),
        )
        super().__init__(body, nn.Linear(4 * width * grid**2, dimensions))


class ResNet9(Network):
    """Seven convolutions, four of them in residual pairs, for photographs of about 32 pixels.

    It halves the image sooner than ``FastNet``, so it is deeper for about the same time. The
    arguments are the same, and with ``whiten`` the first layer is a fixed ``Whitening``.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        width: int = 32,
        grid: int = 1,
        dimensions: int = 32,
        whiten: bool = False,
    ) -> None:
        _require_sizes(width=width, grid=grid, dimensions=dimensions)
        require_choice("model.whiten", whiten, True, False)
        first = (Whitening if whiten else nn.Conv2d)(input_shape[0], width, 4, 2, 1, bias=False)
        layers: list[nn.Module] = [first, nn.ReLU(inplace=True)] if whiten else _block(first)
        for channels in (2 * width, 4 * width):
            layers += _block(_convolution(channels // 2, channels), pool=True)
            pair = [*_block(_convolution(channels)), *_block(_convolution(channels))]
            layers.append(_Skipped(*pair))
        body = nn.Sequential(*layers, _GridMeans(grid), nn.Flatten())
        super().__init__(body, nn.Linear(4 * width * grid**2, dimensions))


class Whitening(nn.Conv2d):
    """Gives the patches' strongest principal components at one size, each with both signs."""

    @torch.no_grad()
    def fit(self, images: Tensor) -> None:
        patches = unfold(images.cpu(), self.kernel_size, stride=self.kernel_size).mT.flatten(0, 1)
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        kernels = (directions * (variances.clamp(min=0) + WHITENING_FLOOR).rsqrt()).T.flip(0)
        signed = torch.stack([kernels, -kernels], dim=1).flatten(0, 1)
        rows = torch.arange(self.out_channels) % len(signed)
        self.weight.copy_(signed[rows].view_as(self.weight)).requires_grad_(False)


class _GridMeans(nn.Module):
    def __init__(self, grid: int) -> None:
        super().__init__()
        self.grid = grid

    def forward(self, maps: Tensor) -> Tensor:
        return grid_means(maps, self.grid)


class _Skipped(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


def _require_sizes(**sizes: int) -> None:
    for name, value in sizes.items():
        require_integer(f"model.{name}", value)


def _convolution(in_channels: int, channels: int | None = None) -> nn.Conv2d:
    return nn.Conv2d(in_channels, channels or in_channels, 3, padding=1, bias=False)


def _block(convolution: nn.Conv2d, pool: bool = False) -> list[nn.Module]:
    pooling = [nn.MaxPool2d(2)] if pool else []  # First, to leave less to normalise.
    return [convolution, *pooling, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]


class WideResNet(Network):
    """WRN-28-2 (Zagoruyko and Komodakis, 2016), with an embedding in place of the classes."""

    def __init__(self, in_channels: int = 3, dimensions: int = 64) -> None:
        require_integer("model.dimensions", dimensions)
        layers: list[nn.Module] = [nn.Conv2d(in_channels, 16, 3, padding=1, bias=False)]
        channels = 16
        for width, stride in [(32, 1), (64, 2), (128, 2)]:
            layers += [_Residual(channels, width, stride)]
            layers += [_Residual(width, width, 1) for _ in range(3)]
            channels = width
        body = nn.Sequential(*layers, _activation(channels), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        super().__init__(body, nn.Linear(channels, dimensions))


class _Residual(nn.Module):
    def __init__(self, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.activation = _activation(in_channels)
        self.branch = nn.Sequential(
            nn.Conv2d(in_channels, channels, 3, stride, padding=1, bias=False),
            _activation(channels),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
        )
        widens = in_channels != channels
        self.shortcut = nn.Conv2d(in_channels, channels, 1, stride, bias=False) if widens else None

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.activation(inputs)
        return self.branch(activated) + (self.shortcut(activated) if self.shortcut else inputs)


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.LeakyReLU(0.1, inplace=True))
