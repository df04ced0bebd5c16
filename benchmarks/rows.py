"""Every row of docs/results.md: its name, and what to type after ``python train.py``."""

ROWS = {
    f"{dataset}/{name}": f"dataset={dataset} {overrides}"
    for dataset in ("mnist", "fashion_mnist", "svhn", "cifar10")
    for name, overrides in {
        "all_labels": "dataset.n_labeled=all",
        "knn": "labeler=knn",
        "llgc": "labeler=llgc",
        "strong": "recipe=strong",
        "fixmatch": "recipe=fixmatch",
    }.items()
}

# Not SVHN: these need `--set dataset.path=FILE`.
ROWS |= {f"stand_in/{name}": ROWS[f"svhn/{name}"] for name in ("knn", "llgc")}
ROWS["cifar10/fixmatch"] += " training.mirror=true"
ROWS["cifar10/all_labels"] += " training.first_fit=1"

# Each variant has a title, and its overrides.
HARDER = {
    "10_labels": ("10 labels", "dataset.n_labeled=10"),
    "20_labels": ("20 labels", "dataset.n_labeled=20"),
    "imbalance": ("100 labels, classes 10 to 1", "dataset.imbalance=10"),
}
ABLATIONS = {
    "augmentation": ("Augmentation", "augmentation=none training.mirror=true"),
    "network": ("The fast network", "model=paper training.learning_rate=3e-3"),
    "llgc": ("LLGC", "labeler=knn"),
    "hidden_features": ("Hidden features", "pseudo_labels.features=embedding"),
    "patches": ("Patch features", "pseudo_labels.patch_weight=0"),
    "mirror": ("The mirror image", "training.mirror=false"),
    "relabeling": ("Relabeling", "pseudo_labels.relabel=false"),
    "class_prior": ("The class prior", "pseudo_labels.class_prior=null"),
    "schedule": ("The cosine schedule", "training.schedule=constant"),
    "muon": ("Muon", "training.optimizer=adam training.learning_rate=3e-3"),
    "softmax": ("The softmax term", "training.softmax_weight=0"),
    "class_means": ("Class means", "classify_by=nearest"),
}

for group, base, variants in [
    ("harder", ROWS["mnist/strong"], HARDER),
    ("ablation", ROWS["fashion_mnist/strong"], ABLATIONS),
]:
    ROWS |= {f"{group}/{name}": f"{base} {more}" for name, (_, more) in variants.items()}
