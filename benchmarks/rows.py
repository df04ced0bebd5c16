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
ROWS["fashion_mnist/llgc_longer"] = f"{ROWS['fashion_mnist/llgc']} budget=10"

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
# Patch features are off in each, and then a part that Fashion-MNIST leaves in doubt.
MNIST_ABLATIONS = {"patches": ABLATIONS["patches"]} | {
    name: (f"{title} too", f"pseudo_labels.patch_weight=0 {overrides}")
    for name, (title, overrides) in ABLATIONS.items()
    if name in ("hidden_features", "schedule", "muon", "softmax", "class_means")
}
BEST_READING = "training.first_fit=3 pseudo_labels.references=given"
READINGS = {
    "standard": ("As `standard` reads it", ""),
    "longer": ("Three times the training", "budget=3"),
    "new_weights": ("New weights for each fit", "training.new_weights=true"),
    "later_rate": ("A lower rate after the first fit", "training.later_learning_rate=3e-4"),
    "quota": ("A quota for each class", "selector.quota=equal"),
    "init": ("torch's initialisation", "model=small model.init=torch"),
    "standardize": ("Standardised pixels", "training.standardize=true"),
    "raw_distances": ("No normalisation", "training.unit_length=false"),
    "given": ("Guesses from the given labels alone", "pseudo_labels.references=given"),
    "zeros": ("No 1-NN start", "labeler.init=zeros"),
    "first_fit_given": ("A longer first fit, and the given labels alone", BEST_READING),
}
FULL_READINGS = {
    "best_reading": ("The best row", BEST_READING),
    "best_readings": (
        "With torch's initialisation and a quota too †",
        f"{BEST_READING} model=small model.init=torch selector.quota=equal",
    ),
}
# A third of the images, and fewer, larger rounds that label as much of them.
SMALL_STUDY = "dataset.n_train=20000 dataset.n_test=5000 meta_iterations=10 selector.percent=22"

for group, base, variants in [
    ("harder", ROWS["mnist/strong"], HARDER),
    ("ablation", ROWS["fashion_mnist/strong"], ABLATIONS),
    ("mnist_ablation", ROWS["mnist/strong"], MNIST_ABLATIONS),
    ("fashion_mnist", ROWS["fashion_mnist/llgc"], FULL_READINGS),
    ("readings", f"{ROWS['fashion_mnist/llgc']} {SMALL_STUDY}", READINGS),
]:
    ROWS |= {f"{group}/{name}": f"{base} {more}" for name, (_, more) in variants.items()}
