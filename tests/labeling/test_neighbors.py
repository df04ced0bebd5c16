import pytest
import torch

from ssl_siamese.labeling import neighbors


def brute_force(points, k):
    return torch.cdist(points, points).fill_diagonal_(torch.inf).topk(k, largest=False)


def test_exact_search_equals_brute_force():
    points = torch.randn(300, 5)
    squared, indices = neighbors.nearest_others(points, 6)
    distances, expected = brute_force(points, 6)
    assert torch.equal(indices, expected)
    torch.testing.assert_close(squared, distances.square(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("own_process", {True, neighbors.FAISS_NEEDS_OWN_PROCESS})
def test_approximate_search_keeps_its_recall_on_hard_data(own_process, monkeypatch):
    monkeypatch.setattr(neighbors, "LARGEST_EXACT_POOL", 100)
    monkeypatch.setattr(neighbors, "FAISS_NEEDS_OWN_PROCESS", own_process)
    points = torch.randn(4000, 24)
    _, indices = neighbors.nearest_others(points, 15)
    found = (indices[:, :, None] == brute_force(points, 15).indices[:, None]).any(dim=2)
    assert 0.95 <= found.float().mean() < 1


@pytest.mark.parametrize("largest_exact", [100, 10_000])
def test_no_point_is_its_own_neighbour_among_duplicates(largest_exact, monkeypatch):
    monkeypatch.setattr(neighbors, "LARGEST_EXACT_POOL", largest_exact)
    squared, indices = neighbors.nearest_others(torch.randn(10, 4).repeat(60, 1), 15)
    rows = torch.arange(600)[:, None]
    assert ((indices != rows) & (indices % 10 == rows % 10)).all()
    assert squared.max() < 1e-4
