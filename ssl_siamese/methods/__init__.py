"""The methods, by their names in ``training.method``. They are plain tensor code."""

from ssl_siamese.methods.adapt import Adapt
from ssl_siamese.methods.consistency import Consistency
from ssl_siamese.methods.method import Method
from ssl_siamese.methods.self_training import SelfTraining
from ssl_siamese.methods.transfer import Transfer

METHODS: dict[str, type[Method]] = {
    "triplet": SelfTraining,
    "transfer": Transfer,
    "adapt": Adapt,
    "fixmatch": Consistency,
}
