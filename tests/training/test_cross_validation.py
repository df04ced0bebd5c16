from dataclasses import replace

import pytest
import torch
from scipy.stats import binomtest

from ssl_siamese.training.cross_validation import HeldOut, cross_validate


def test_no_fold_sees_a_label_that_it_is_scored_on(corpus):
    labels = corpus.train.labels.clone()
    labels[(labels == 0).nonzero()[1:, 0]] = -1  # A class with a single label.
    corpus = replace(corpus, train=replace(corpus.train, labels=labels))

    def copy_what_is_visible(fold_corpus, fold):
        assert fold_corpus.truth is None and fold_corpus.test is None
        assert len(fold_corpus.train.labels.unique()) == 11
        return fold_corpus.train.labels, torch.zeros(len(labels), 10)

    held_out = cross_validate(corpus, 5, 0, copy_what_is_visible)
    assert sorted(held_out.rows.tolist()) == (labels > 0).nonzero()[:, 0].tolist()
    assert held_out.estimate()["error"] == 100


@pytest.mark.parametrize("wrong", [0, 3, 40])
def test_the_interval_is_wilsons(wrong):
    rows = torch.arange(40)
    estimate = HeldOut(rows, rows * 0, (rows < wrong).long(), torch.empty(0)).estimate()
    expected = binomtest(wrong, 40).proportion_ci(method="wilson")
    assert estimate["interval"] == pytest.approx([100 * end for end in expected], abs=0.01)


def test_many_labels_find_the_true_temperature():
    distances = torch.rand(5000, 4)
    labels = torch.softmax(-distances / 0.3, dim=1).multinomial(1)[:, 0]
    assert HeldOut(labels, labels, labels, distances).temperature(0.1) == pytest.approx(
        0.3, rel=0.1
    )
