"""What is timed beside what. A contender is named by its function, so that this file is light."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    """Contenders on one input. The first is the one that the others are measured against.

    Attributes:
        title: The work, in words.
        inputs: The function of ``inputs.py`` that writes the files that they read.
        contenders: For each name, a ``module:function`` in this package and its arguments.
            The function returns its seconds and its answer.
        answer: What the contenders' answers are.
        check: Whether another's answer must be the ``same`` as the first's, or ``no_lower``.
        tolerance: How far the check may be off.
    """

    title: str
    inputs: str | None
    contenders: dict[str, tuple[Any, ...]]
    answer: str
    check: str | None = None
    tolerance: float = 0


def _loss(batch: int, peer: bool = True) -> Case:
    peers = {"pytorch-metric-learning": ("loss:peer", batch)} if peer else {}
    contenders = {"ssl-siamese": ("loss:ours", batch), **peers}
    return Case(f"the loss and its gradient, batch {batch}", None, contenders, "loss", "same", 1e-5)


CASES = {
    "loss_100": _loss(100),
    "loss_1024": _loss(1024),
    "loss_4096": _loss(4096, peer=False),  # The peer's table of triplets would take 69 GB.
    "llgc": Case(
        "60,000 points, 15 neighbours, the graph included",
        "features",
        {
            "ssl-siamese": ("llgc:ours", 60_000),
            "scikit-learn": ("llgc:label_spreading",),
            "GraphLearning": ("llgc:poisson",),
        },
        "pool error %",
        "no_lower",
    ),
    "llgc_million": Case(
        "the same on more points",
        "many_features",
        {"100,000 points": ("llgc:ours", 100_000), "1,000,000 points": ("llgc:ours", 10**6)},
        "pool error %",
    ),
    "llgc_every_pair": Case(
        "60,000 points, every pair, alpha 0.9",
        "features",
        {"ssl-siamese": ("llgc:ours", 60_000, None, 0.9)},
        "pool error %",
    ),
    "nearest": Case(
        "1-NN, 10,000 against 60,000",
        "features",
        {
            "ssl-siamese": ("nearest:ours",),
            "FAISS, exact": ("nearest:faiss_flat",),
            "scikit-learn, brute": ("nearest:scikit_learn", "brute"),
            "scikit-learn, k-d tree": ("nearest:scikit_learn", "kd_tree"),
            "scikit-learn, ball tree": ("nearest:scikit_learn", "ball_tree"),
        },
        "test error %",
        "same",
        0.011,
    ),
    "step": Case(
        "a training step of the small network",
        "images",
        {"bare loop": ("step:bare",), "Lightning, logging on": ("step:lightning",)},
        "loss",
        "same",
        1e-4,
    ),
    "run": Case(
        "a whole MNIST run of the paper's Algorithm 1",
        "images",
        {"ssl-siamese": ("runs:plain",), "the usual loop": ("usual_loop:run",)},
        "test error %",
        "same",
        0.64,  # Twice the paper's deviation over seeds.
    ),
    "large_run": Case(
        "a run of 3 meta-iterations with LLGC",
        "many_images",
        {"60,000 images": ("runs:short", 60_000), "600,000 images": ("runs:short", 600_000)},
        "test error %",
    ),
    "folder": Case(
        "a short `strong` run on JPEG files of 640×480",
        "photos",
        {"5,000 files": ("runs:folder", 5000), "50,000 files": ("runs:folder", 50_000)},
        "images",
    ),
    "features": Case(
        "DINOv2-small's features of 320 JPEG files of 640×480, with decoding",
        "few_photos",
        {
            "ssl-siamese": ("features:ours", "auto"),
            "ssl-siamese, float32": ("features:ours", "float32"),
            "the usual transformers loop": ("features:usual",),
        },
        "images",
        "same",
    ),
    "workers": Case(
        "`ssl-siamese features` on 1,280 such files, with start-up",
        "few_photos",
        {"2 workers of one thread": ("features:workers", 2), "1 worker": ("features:workers", 1)},
        "features computed",
        "same",
    ),
    "predict": Case(
        "`ssl-siamese predict` on one photo, with start-up",
        "few_photos",
        {"ssl-siamese": ("features:predict",)},
        "images",
    ),
    "rows": Case(
        "`transfer` on rows of 384 features in a `.npy`, within 4 GB of private memory",
        "rows",
        {f"{n:,} rows": ("runs:rows", f"rows-{n}") for n in (100_000, 200_000, 2_000_000)},
        "pool error %",
        "same",
        1,
    ),
    "unequal": Case(
        "the same on 10,050 rows of two classes",
        "two_classes",
        {"1 to 1": ("runs:rows", "ratio-1"), "200 to 1": ("runs:rows", "ratio-200")},
        "pool error %",
    ),
    "release_features": Case(
        "`ssl-siamese features` on 1,280 JPEG files of 640×480",
        "few_photos",
        {"format 4's release": ("commands:features", True), "now": ("commands:features", False)},
        "images",
        "same",
    ),
    "release_repeated": Case(
        "`ssl-siamese train` on those, with their features cached",
        "few_photos",
        {"format 4's release": ("commands:repeated", True), "now": ("commands:repeated", False)},
        "images",
        "same",
    ),
    "tenfold": Case(
        "`ssl-siamese train` with a table of all files, and cached features",
        "digits",
        {f"{count:,} images": ("commands:from_files", count) for count in (10_000, 100_000)},
        "images",
    ),
    "page": Case(
        "from a label on the page to every guess and the next choices",
        "digits",
        {"10,000 images": ("page:label", 10_000), "100,000 images": ("page:label", 100_000)},
        "longest s",
    ),
    "map": Case(
        "the page's map, while a label comes about each second",
        "digits",
        {"10,000 images": ("page:mapped", 10_000), "100,000 images": ("page:mapped", 100_000)},
        "a label s",
    ),
}
