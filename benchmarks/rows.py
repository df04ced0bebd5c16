"""Every published row: its name, and what to type after ``python train.py``."""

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

ROWS["cifar10/fixmatch"] += " training.mirror=true"

# The comparisons that take hours were made with plain class means, and no limits on the shares.
PLAIN = "pseudo_labels.hold_shares=false classify_by=mean"

# What to add to each method's row on CIFAR-10, for a fifth of its compute.
A_FIFTH = {"strong": "budget=0.5 meta_iterations=2", "fixmatch": "budget=0.2"}
for method, less in A_FIFTH.items():
    ROWS[f"cifar10/{method}_small"] = f"{ROWS[f'cifar10/{method}']} {less}"
for row in ("strong", "strong_small"):
    ROWS[f"cifar10_plain/{row}"] = f"{ROWS[f'cifar10/{row}']} {PLAIN}"
ROWS["digits/strong"] = "recipe=strong"  # It is what `make run` does.

# Every method at the same FLOPs: `strong`'s on Fashion-MNIST, and about a quarter of them on SVHN.
BASELINES = ("fixmatch", "freematch", "mean_teacher", "pseudo_label")
BASELINES += ("flexmatch", "softmatch", "mixmatch", "comatch")
EQUAL_COMPUTE = {"fashion_mnist": "budget=1.7 training.mirror=true", "svhn": "budget=0.25"}
for recipe in BASELINES:
    ROWS[f"digits/{recipe}"] = f"recipe={recipe}"
    for dataset, budget in EQUAL_COMPUTE.items():
        ROWS[f"{dataset}_equal/{recipe}"] = f"dataset={dataset} recipe={recipe} {budget}"
ROWS["svhn_equal/strong"] = "dataset=svhn recipe=strong budget=0.68 meta_iterations=2"
ROWS["svhn/strong_all_labels"] = "dataset=svhn recipe=strong dataset.n_labeled=all"

# On a GPU. At full length, `recipe=paper` would take an hour or more even there.
ON_A_GPU = {
    "paper": "recipe=paper training.steps=3000 training.cuda_graph=true",
    "knn": "labeler=knn",
    "strong": "recipe=strong",
}
for dataset in ("mnist", "fashion_mnist", "svhn", "cifar10"):
    for name, overrides in ON_A_GPU.items():
        ROWS[f"{dataset}_gpu/{name}"] = f"dataset={dataset} {overrides} device=cuda"

# From `recipe=paper` to `standard`. Each has a title, and what it adds on MNIST and on SVHN. The
# steps are set for equal FLOPs. On all the images, 25 rounds would spend them on embedding alone.
DEPARTURES = {
    "paper": ("`recipe=paper`", "training.steps=40", "training.steps=44"),
    "rounds": (
        "Fewer and larger rounds, and 5,000 references",
        "meta_iterations=10 selector.percent=30 pseudo_labels.max_references=5000 "
        "training.steps=145",
        "meta_iterations=6 selector.percent=30 pseudo_labels.max_references=5000 "
        "training.steps=257",
    ),
    "schedule": (
        "A cosine schedule, longer first or last fits, and standardized inputs on SVHN",
        "training.schedule=cosine training.learning_rate=3e-3 training.steps=100 "
        "training.last_fit=6",
        "training.schedule=cosine training.later_learning_rate=2e-3 training.standardize=true "
        "training.steps=150 training.first_fit=4 training.last_fit=3",
    ),
    "patches": ("Patch features", *["pseudo_labels.patch_weight=1"] * 2),
    "margin": ("Guesses ranked by their margin", *["pseudo_labels.confidence=margin"] * 2),
    "balance": (
        "Our balance, which makes `standard`",
        *["selector.quota=by_class pseudo_labels.hold_shares=true classify_by=vote"] * 2,
    ),
}
for column, dataset in enumerate(("mnist", "svhn")):
    so_far = f"dataset={dataset} dataset.n_train=10000 dataset.n_test=5000 recipe=paper"
    for name, (_, *added) in DEPARTURES.items():
        ROWS[f"{dataset}_departures/{name}"] = so_far = f"{so_far} {added[column]}"

# Each variant has a title, and its overrides.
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
CIFAR10_ABLATIONS = {
    "muon": ("Muon (Adam at 0.003)", ABLATIONS["muon"][1]),
    "muon_same_rate": ("Muon (Adam at the same rate)", "training.optimizer=adam"),
    "softmax": ABLATIONS["softmax"],
}
ROWS["ablation/none"] = (
    f"{ROWS['fashion_mnist/strong']} meta_iterations=5 training.softmax_weight=1 "
    "pseudo_labels.patch_weight=1 pseudo_labels.patterns=32 pseudo_labels.patch_power=0.5 "
    f"pseudo_labels.class_prior=equal labeler.alpha=0.99 labeler.balance=0 {PLAIN}"
)

for group, base, variants in [
    ("ablation", ROWS["ablation/none"], ABLATIONS),
    ("cifar10_ablation", ROWS["cifar10_plain/strong_small"], CIFAR10_ABLATIONS),
]:
    ROWS |= {f"{group}/{name}": f"{base} {more}" for name, (_, more) in variants.items()}
