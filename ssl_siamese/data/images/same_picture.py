"""Whether two files hold one picture: resized, saved again, darkened or slightly trimmed."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, max_pool2d

# In gray levels. Resampling errs at edges, so a part of the contrast around a pixel is added.
TOLERANCE, AT_EDGES, MEAN_TOLERANCE = 12, 0.3, 3
MOST_GAIN, LEAST_CONTRAST = 2, 8
MOST_TRIM = 0.3
# The blur of each step of the alignment, in pixels.
ALIGNING = (9, 9, 9, 5, 5, 3, 3)


def is_same_picture(first: Tensor, second: Tensor) -> bool:
    """Take uint8 ``[channels, side, side]``. A speck on one of them makes it another picture."""
    one, other = first[None].float(), second[None].float()
    return _agree(one, other, torch.ones_like(one)) or _agree(one, *_aligned(one, other))


def _agree(one: Tensor, other: Tensor, overlap: Tensor) -> bool:
    one, other, inside = _blurred(one, 3), _blurred(other, 3), _blurred(overlap, 5) > 0.999
    if inside.float().mean() < 1 - MOST_TRIM:
        return False
    # A plain picture that is darker shows something else.
    if min(image.std(dim=(2, 3)).max() for image in (one, other)) > LEAST_CONTRAST:
        gain = (one[inside].std() / other[inside].std()).clamp(1 / MOST_GAIN, MOST_GAIN)
        other = gain * (other - other[inside].mean()) + one[inside].mean()
    difference, edges = (one - other).abs(), torch.minimum(_contrast(one), _contrast(other))
    is_close = (difference <= TOLERANCE + AT_EDGES * edges)[inside].all()
    return bool(is_close and difference[inside].mean() <= MEAN_TOLERANCE)


def _aligned(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Stretch and shift ``other`` onto ``one`` by Gauss-Newton. Return it, and its extent."""
    side, change = one.shape[-1], torch.zeros(4)
    y, x = torch.meshgrid(*[(torch.arange(side) * 2 + 1) / side - 1] * 2, indexing="ij")

    def warped(image: Tensor) -> Tensor:
        matrix = torch.cat([torch.diag(1 + change[:2]), change[2:, None]], dim=1)
        grid = affine_grid(matrix[None], list(image.shape), align_corners=False)
        return grid_sample(image, grid, align_corners=False)

    for blur in ALIGNING:
        target, moved = (_blurred(image, blur)[0].mean(dim=0) for image in (one, warped(other)))
        inside = _blurred(warped(torch.ones_like(other)), blur + 2)[0, 0] > 0.999
        down, right = (slope * side / 2 for slope in torch.gradient(moved))
        terms = torch.stack([right * x, down * y, right, down, moved, torch.ones_like(x)])[
            :, inside
        ]
        step = torch.linalg.solve(terms @ terms.T + torch.eye(6), terms @ (target - moved)[inside])
        change = (change + step[:4]).nan_to_num().clamp(-MOST_TRIM, MOST_TRIM)
    return warped(other), warped(torch.ones_like(other))


def _blurred(image: Tensor, size: int) -> Tensor:
    return avg_pool2d(image, size, 1, size // 2, count_include_pad=False)


def _contrast(image: Tensor) -> Tensor:
    return max_pool2d(image, 5, 1, 2) + max_pool2d(-image, 5, 1, 2)
