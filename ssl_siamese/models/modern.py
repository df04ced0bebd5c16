"""Networks that the paper does not have: a fast one, and the field's yardstick."""

from collections.abc import Sequence

from torch import Tensor, nn

from ssl_siamese.errors import require_integer
from ssl_siamese.models.networks import Network


class FastNet(Network):
    """Five 3×3 convolutions with BatchNorm. Each pool comes first, to leave less to normalise.

    Args:
        input_shape: ``[channels, height, width]``. Large images are pooled more often.
        width: The first layer's channels. The last has four times as many.
        grid: The hidden features keep this many places across and down.
        dimensions: Of the embedding.
    """

    def __init__(
        self, input_shape: Sequence[int], width: int = 16, grid: int = 3, dimensions: int = 32
    ) -> None:
        for name, value in {"width": width, "grid": grid, "dimensions": dimensions}.items():
            require_integer(f"model.{name}", value)
        channels, side = input_shape[0], min(input_shape[1:])
        layers: list[nn.Module] = []
        for factor, largest_side in [(1, 16), (2, 24), (2, 8), (4, 12), (4, 4)]:
            layers.append(nn.Conv2d(channels, factor * width, 3, padding=1, bias=False))
            if side > largest_side:
                layers.append(nn.MaxPool2d(2))
                side //= 2
            channels = factor * width
            layers += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        body = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(grid), nn.Flatten())
        super().__init__(body, nn.Linear(channels * grid**2, dimensions))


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
