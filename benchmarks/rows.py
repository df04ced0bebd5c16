"""Every row of docs/results.md: its name, and what to type after ``python train.py``."""

ROWS = {
    f"{dataset}/{name}": f"dataset={dataset} {overrides}"
    for dataset in ("mnist", "fashion_mnist", "svhn", "cifar10")
    for name, overrides in {
        "all_labels": "dataset.n_labeled=all",
        "knn": "labeler=knn",
        "llgc": "labeler=llgc",
        "strong": "recipe=strong",
    }.items()
}
