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

ROWS |= {
    f"harder/{name}": f"{ROWS['mnist/strong']} {overrides}"
    for name, overrides in {
        "10_labels": "dataset.n_labeled=10",
        "20_labels": "dataset.n_labeled=20",
        "imbalance": "dataset.imbalance=10",
    }.items()
}

ROWS |= {
    f"ablation/{name}": f"{ROWS['fashion_mnist/strong']} {overrides}"
    for name, overrides in {
        "augmentation": "augmentation=none",
        "network": "model=paper training.learning_rate=3e-3",
        "llgc": "labeler=knn",
        "hidden_features": "pseudo_labels.features=embedding",
        "pixels": "pseudo_labels.pixel_weight=0",
        "relabeling": "pseudo_labels.relabel=false",
        "class_prior": "pseudo_labels.class_prior=null",
        "schedule": "training.schedule=constant",
        "muon": "training.optimizer=adam training.learning_rate=3e-3",
        "softmax": "training.softmax_weight=0",
        "class_means": "classify_by=nearest",
    }.items()
}
