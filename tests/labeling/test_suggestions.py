import torch
from torch.nn.functional import normalize

from ssl_siamese.labeling.suggestions import suggest


def test_suggestions_visit_each_unlabeled_cluster_the_largest_first():
    clusters = torch.repeat_interleave(torch.tensor([50, 10, 40, 20]))
    points = normalize(torch.eye(4)[clusters] + 0.02 * torch.randn(120, 4))
    given, pool = torch.arange(120).split([1, 119])
    confidence = torch.full((120,), 0.5)
    assert clusters[suggest(points, pool, given, confidence, 3)].tolist() == [2, 3, 1]
    assert sorted(suggest(points, pool, given, confidence, 500).tolist()) == list(range(1, 120))
    assert not len(suggest(points, pool[:0], given, confidence, 3))
