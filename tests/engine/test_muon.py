import pytest
import torch

from ssl_siamese.engine.muon import Muon, orthogonalize


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalizing_is_near_the_polar_factor(shape):
    matrix = torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalize(matrix) - left @ right, 2) < 0.35


def test_a_saved_optimizer_continues_exactly():
    images = torch.randn(4, 2, 5, 5)

    def train(reload):
        torch.manual_seed(1)
        layer = torch.nn.Conv2d(2, 3, 3)
        optimizer = Muon(layer.parameters(), lr=0.02, fused=True)
        for _ in range(20):
            if reload:
                state, optimizer = optimizer.state_dict(), Muon(layer.parameters(), fused=True)
                optimizer.load_state_dict(state)
            optimizer.zero_grad()
            (loss := layer(images).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert train(reload=True) == train(reload=False) < 0.1
