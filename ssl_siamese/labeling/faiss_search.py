"""Approximate neighbours with FAISS's inverted lists.

This file imports neither torch nor the package, so that it can run as a process of its own:
``python faiss_search.py FOLDER`` answers ``FOLDER/question.npz`` with ``FOLDER/answer.npz``.
"""

import sys
from pathlib import Path
from typing import Any

import faiss
import numpy as np

TARGET_RECALL = 0.965
SAMPLE_SIZE = 500


def search(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's ``k`` nearest, itself included: squared distances and indices."""
    count, dimensions = points.shape
    lists = max(1, min(count // 128, int(4 * count**0.5)))
    index: Any = faiss.index_factory(dimensions, f"IVF{lists},Flat")
    index.cp.niter = 5
    index.cp.min_points_per_centroid = 1
    index.cp.max_points_per_centroid = 32
    index.train(points)
    index.add(points)
    _probe_enough_lists(index, points, k)

    # Neighbouring queries read the same lists, so this order keeps those lists in the cache.
    order = np.concatenate(
        [
            faiss.rev_swig_ptr(index.invlists.get_ids(number), size)
            for number in range(lists)
            if (size := index.invlists.list_size(number))
        ]
    )
    squared = np.empty((count, k), np.float32)
    indices = np.empty((count, k), np.int64)
    for rows in np.array_split(order, 1 + count // 32768):
        squared[rows], indices[rows] = index.search(points[rows], k)

    short = np.flatnonzero(indices[:, -1] < 0)  # Their lists held fewer than k points.
    if len(short):
        squared[short], indices[short] = faiss.knn(points[short], points, k)
    return squared, indices


def _probe_enough_lists(index: faiss.IndexIVF, points: np.ndarray, k: int) -> None:
    """Raise ``nprobe`` until a sample, searched exactly, shows the target recall."""
    sample = points[np.random.default_rng(0).choice(len(points), SAMPLE_SIZE)]
    true_neighbors = points[faiss.knn(sample, points, k)[1]]
    # By distance, not by index: among duplicates, any copy is as good as another.
    radius = np.square(true_neighbors - sample[:, None]).sum(axis=2).max(axis=1, keepdims=True)
    while index.nprobe < index.nlist:
        found = index.search(sample, k)[0]
        if np.mean(found[:, 1:] <= radius * 1.0001) >= TARGET_RECALL:
            return
        index.nprobe += 1 + index.nprobe // 8


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    question = np.load(folder / "question.npz")
    np.savez(folder / "answer.npz", *search(question["points"], int(question["k"])))
