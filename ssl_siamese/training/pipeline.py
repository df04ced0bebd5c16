"""Check, encode, train: the one pipeline of the command line and the estimator."""

import copy
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from ssl_siamese.data.cache import Cache
from ssl_siamese.data.cached_encoding import encode_corpus
from ssl_siamese.data.copies import thumbnails, without_leaks
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.encoding import Counting, Encoder, Pixels
from ssl_siamese.labeling.priors import class_proportions
from ssl_siamese.models import Classifier
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.models.precision import with_precision
from ssl_siamese.training.cross_validation import FoldAnswer, cross_validate
from ssl_siamese.training.datamodule import SplitDataModule
from ssl_siamese.training.fitting import fit
from ssl_siamese.training.frozen import SHARES_TEMPERATURE, Frozen, FrozenGuesser, has_frozen_points
from ssl_siamese.training.history import History
from ssl_siamese.training.large_pool import Labels, LargePool
from ssl_siamese.training.module import BATCH_KEYS, TripletModule
from ssl_siamese.training.outcome import Outcome
from ssl_siamese.training.pseudo_labeling import PseudoLabelCallback
from ssl_siamese.training.recipe import Recipe
from ssl_siamese.training.resuming import Resuming
from ssl_siamese.training.trainer import FINDING_UNUSED, TrainerOptions

log = logging.getLogger(__name__)

# A JPEG that is decoded smaller differs from the whole picture enough to change 2% of the labels.
LEAST_SIDE = 128


def _silently(title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda count: None)


@dataclass(frozen=True)
class Saving:
    """Where a run keeps its state, and the longest that a fit trains without saving it."""

    path: Path
    seconds: float

    def of_fold(self, fold: int) -> "Saving":
        return replace(self, path=self.path.with_stem(f"{self.path.stem}-fold-{fold}"))


@dataclass(frozen=True)
class Pipeline:
    """A recipe on a corpus. Making one refuses bad labels, before a long pass over the images.

    Attributes:
        encoder: What made the corpus's inputs from its pictures, once ``encoded``.
        large_pool: All the training images, if the corpus then holds only a sample of them.
    """

    corpus: Corpus
    recipe: Recipe
    seed: int
    device: torch.device
    options: TrainerOptions = field(default_factory=TrainerOptions)
    encoder: Encoder | None = None
    large_pool: LargePool | None = None

    def __post_init__(self) -> None:
        corpus, labels = self.corpus, self.corpus.train.labels
        corpus.label_counts()
        class_proportions(self.recipe.pseudo_labels.class_prior, corpus.classes, labels)

    def encoded(self, cache: Cache | None = None, counting: Counting = _silently) -> "Pipeline":
        """Return the pipeline with inputs that its network takes, and with their copies known."""
        corpus, recipe = self.corpus, self.recipe
        encoder: Encoder | None = None
        if recipe.backbone is not None and corpus.train.kind != "features":
            log.info("Loading the backbone %s.", recipe.backbone)
            encoder = Backbone(recipe.backbone, not recipe.fine_tune, recipe.tiles).to(self.device)
            if recipe.fine_tune:
                recipe = replace(recipe, network=encoder.new_network)
            else:
                pictures = corpus.train.pictures(range(len(corpus.train)))
                settle = partial(
                    with_precision, encoder, recipe.backbone_precision, cache, pictures
                )
                with_precision(encoder, self.options.team.from_leader(lambda: settle().precision))
        elif corpus.train.kind == "pictures":
            encoder = Pixels(3, corpus.side, corpus.side, LEAST_SIDE)
        if encoder:
            with counting("Reading images", sum(map(len, corpus.parts))) as advance:
                corpus = encode_corpus(corpus, encoder, cache, advance)
        if large := LargePool.of(corpus.train, recipe.pseudo_labels.max_pool, self.seed):
            corpus = large.cut(corpus)
            log.info(f"The loop takes {len(corpus.train):,} images, and its model labels the rest.")
        if not corpus.is_benchmark:
            small = partial(thumbnails, cache=cache, counting=counting)
            corpus = without_leaks(corpus, small if encoder else None)
        return replace(self, corpus=corpus, recipe=recipe, encoder=encoder, large_pool=large)

    def train(self, saving: Saving | None = None) -> Outcome:
        """Train to the end. The recipe's folds come first, and calibrate the confidence."""
        corpus, recipe, guesser = self.corpus, self.recipe, None
        if has_frozen_points(corpus, recipe):
            guesser = FrozenGuesser(corpus, recipe, self.device)
        usual = SHARES_TEMPERATURE if guesser else Classifier.temperature
        usual = 1 if recipe.training.is_fixmatch else usual
        answer = partial(self._answer_fold, guesser, saving)
        held_out = cross_validate(corpus, recipe.folds, self.seed, answer, usual)
        frozen = guesser.result(corpus.train.labels, held_out) if guesser else None

        outcome = replace(self._self_train(saving, frozen), held_out=held_out)
        model = outcome.classifier
        model.encoder = self.encoder
        if frozen:
            return replace(
                outcome, probabilities=frozen.probabilities, familiarity=frozen.familiarity
            )
        if held_out:
            model.temperature = held_out.temperature()
        return replace(outcome, probabilities=model.probabilities(outcome.distances))

    def labels(self, outcome: Outcome, counting: Counting = _silently) -> Labels:
        """Return a label for every training image, in the loop or not."""
        labels = Labels.of(self.corpus, outcome)
        if not (large := self.large_pool):
            return labels
        with counting("Labeling the rest", len(large.whole) - len(large.rows)) as advance:
            return large.labels(labels, outcome, advance)

    def assemble(self) -> tuple[TripletModule, SplitDataModule, PseudoLabelCallback]:
        """Return the method's three parts, untrained."""
        recipe, training = self.recipe, self.recipe.training
        data = SplitDataModule(
            self.corpus,
            steps=recipe.steps,
            batch_size=training.batch_size,
            given_share=training.given_share,
            augmentation=recipe.augmentation,
            seed=self.seed,
        )
        settings = {key: value for key, value in vars(training).items() if key not in BATCH_KEYS}
        settings["optimizer"] = recipe.optimizer or training.optimizer
        if "precision" in self.options.arguments:  # Lightning then sees to it.
            settings["precision"] = "float32"
        if recipe.loss is not None:
            del settings["margin"]
        module = TripletModule(recipe.network, copy.deepcopy(recipe.loss), **settings)
        module.objective = module.new_objective(data, self.device)
        patch_weight = recipe.pseudo_labels.patch_weight if data.kind != "features" else 0
        settings = vars(replace(recipe.pseudo_labels, max_pool=None, patch_weight=patch_weight))
        labeling = PseudoLabelCallback(
            recipe.labeler, recipe.selector, recipe.classify_by, **settings
        )
        return module, data, labeling

    def _answer_fold(
        self, guesser: FrozenGuesser | None, saving: Saving | None, corpus: Corpus, fold: int
    ) -> FoldAnswer:
        if guesser:
            return guesser.fold(corpus.train.labels)
        log.info("Cross-validation: fold %d of %d.", fold, self.recipe.folds)
        pipeline = replace(self, corpus=corpus, options=self.options.for_folds())
        training = replace(self.recipe.training, pool_ratio=0)
        first_fit = replace(
            pipeline, recipe=replace(self.recipe, meta_iterations=0, training=training)
        )
        supervised = first_fit._self_train().transduction()[0]
        outcome = pipeline._self_train(saving and saving.of_fold(fold))
        return FoldAnswer(outcome.transduction()[0], outcome.distances, supervised)

    def _self_train(self, saving: Saving | None = None, frozen: Frozen | None = None) -> Outcome:
        module, data, labeling = self.assemble()
        labeling.frozen = frozen
        history = History(self.corpus, labeling)
        callbacks = [labeling, history, *self.options.callbacks]
        own, team = self.options.callbacks, self.options.team
        resuming = saving and Resuming(saving.path, saving.seconds, history, own, team)
        callbacks += [resuming] if resuming else []

        folder = saving.path.parent if saving else None
        fits = self.recipe.meta_iterations + 1
        options = self.options
        if self.recipe.fine_tune:  # A pretrained backbone may have weights that no loss reaches.
            options = replace(options, arguments={**options.arguments, "strategy": FINDING_UNUSED})
        fit(options.trainer(fits, self.device, callbacks, folder), module, data)
        measured = replace(labeling.outcome, history=history.entries, confusion=history.confusion)
        return replace(measured, seconds=resuming.seconds) if resuming else measured
