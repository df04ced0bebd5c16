"""Check, encode, train: the one pipeline of the command line and the estimator."""

import copy
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ssl_siamese.data.cache.cached_encoding import encode_corpus
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.images.copies import shrunk, without_leaks
from ssl_siamese.data.images.encoding import Counting, Encoder, Pixels
from ssl_siamese.data.images.reading import Reading
from ssl_siamese.data.images.survey import survey
from ssl_siamese.engine.callback import PseudoLabelCallback
from ssl_siamese.engine.datamodule import SplitDataModule
from ssl_siamese.engine.fitting import fit
from ssl_siamese.engine.history import History
from ssl_siamese.engine.large_pool import Labels, LargePool
from ssl_siamese.engine.module import BATCH_KEYS, TripletModule
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.engine.resuming import Resuming
from ssl_siamese.engine.trainer import FINDING_UNUSED, TrainerOptions
from ssl_siamese.evaluation.cross_validation import FoldAnswer
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.labeling.priors import class_proportions
from ssl_siamese.methods.method import Method
from ssl_siamese.methods.outcome import Outcome
from ssl_siamese.models.backbones.adapted import AdaptedBackbone, PatternLearner
from ssl_siamese.models.backbones.backbone import Backbone
from ssl_siamese.models.backbones.precision import with_precision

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

    def encoded(
        self, cache: FeatureCache | None = None, counting: Counting = _silently
    ) -> "Pipeline":
        """Return the pipeline with inputs that its network takes, and with their copies known."""
        corpus, recipe = self.corpus, self.recipe
        encoder: Encoder | None = None
        has_backbone = recipe.backbone is not None and corpus.train.kind != "features"
        if has_backbone or corpus.train.kind == "pictures":
            files, one_scale = corpus.train.originals, recipe.picture_scale == "set"
            corpus = replace(
                corpus, reading=survey(files, corpus.bands, cache, has_backbone, one_scale)
            )
            if corpus.reading and corpus.reading != Reading():
                log.info("%s", corpus.reading.describe())
        if has_backbone:
            log.info("Loading the backbone %s.", recipe.backbone)
            data_dir = cache.folder.parent if cache else None
            encoder = Backbone(str(recipe.backbone), not recipe.fine_tune, recipe.tiles, data_dir)
            encoder.to(self.device).reading = corpus.reading
            corpus = replace(corpus, is_pretrained=True)
            if recipe.fine_tune:
                recipe = replace(recipe, network=encoder.new_network)
            else:
                encoder = self._prepared(frozen := encoder, cache, counting)
                corpus = replace(corpus, n_patterns=len(encoder.blank) - len(frozen.blank))
        elif corpus.reading:
            channels = corpus.reading.channels
            encoder = Pixels(channels, corpus.side, corpus.side, LEAST_SIDE, corpus.reading)
        if encoder:
            with counting("Reading images", sum(map(len, corpus.parts))) as advance:
                corpus = encode_corpus(corpus, encoder, cache, advance)
        if large := LargePool.of(corpus.train, recipe.pseudo_labels.max_pool, self.seed):
            corpus = large.cut(corpus)
            log.info(f"The loop takes {len(corpus.train):,} images, and its model labels the rest.")
        if not corpus.is_benchmark:
            small = partial(shrunk, cache=cache, counting=counting)
            corpus = without_leaks(corpus, small if encoder else None)
        return replace(self, corpus=corpus, recipe=recipe, encoder=encoder, large_pool=large)

    def _prepared(
        self, backbone: Backbone, cache: FeatureCache | None, counting: Counting
    ) -> Backbone:
        """Give it its precision and, if the method takes them, the training images' patterns."""
        recipe, from_leader = self.recipe, self.options.processes.from_leader
        pictures = self.corpus.train.pictures(range(len(self.corpus.train)))
        settle = partial(with_precision, backbone, recipe.backbone_precision, cache, pictures)
        with_precision(backbone, from_leader(lambda: settle().precision))
        if not recipe.method.needs_patterns(recipe.loop, recipe.network):
            return backbone
        patterns = from_leader(lambda: PatternLearner(backbone, pictures, cache).patterns(counting))
        return AdaptedBackbone(backbone, patterns) if patterns else backbone

    def train(self, saving: Saving | None = None) -> Outcome:
        """Train to the end. The recipe's folds come first, and calibrate the confidence."""
        method = self._method()
        method.cross_validate(self.recipe.folds, self.seed, partial(self._train_fold, saving))
        outcome = self._fit(method, saving)
        outcome.classifier.encoder = self.encoder
        return outcome

    def labels(self, outcome: Outcome, counting: Counting = _silently) -> Labels:
        """Return a label for every training image, in the loop or not."""
        labels = Labels.of(self.corpus, outcome)
        if not (large := self.large_pool):
            return labels
        with counting("Labeling the rest", len(large.whole) - len(large.rows)) as advance:
            return large.labels(labels, outcome, advance)

    def assemble(
        self, method: Method | None = None
    ) -> tuple[TripletModule, SplitDataModule, PseudoLabelCallback]:
        """Return Lightning's three parts, untrained."""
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
        module = TripletModule(
            recipe.network,
            copy.deepcopy(recipe.loss),
            unlabeled_loss=recipe.unlabeled_loss if training.pool_ratio else None,
            **settings,
        )
        module.build_for(data, self.device)
        return module, data, PseudoLabelCallback.of(method or self._method())

    def _method(self) -> Method:
        recipe = self.recipe
        return recipe.method.for_run(self.corpus.visible, recipe.loop, self.device, recipe.network)

    def _train_fold(self, saving: Saving | None, corpus: Corpus, fold: int) -> FoldAnswer:
        log.info("Cross-validation: fold %d of %d.", fold, self.recipe.folds)

        def fitted(saving: Saving | None, **changes: Any) -> Outcome:
            # Copies, since a user's own may have a state.
            parts = {key: copy.deepcopy(vars(self.recipe)[key]) for key in ("labeler", "selector")}
            recipe = replace(self.recipe, **parts, **changes)
            pipeline = replace(self, corpus=corpus, recipe=recipe, options=self.options.for_folds())
            return pipeline._fit(pipeline._method(), saving)

        training = replace(self.recipe.training, pool_ratio=0)
        supervised = fitted(None, meta_iterations=0, training=training).transduction()[0]
        outcome = fitted(saving and saving.of_fold(fold))
        guesses = outcome.transduction()[0].masked_fill(outcome.strangers, UNLABELED)
        return FoldAnswer(guesses, outcome.distances, supervised)

    def _fit(self, method: Method, saving: Saving | None) -> Outcome:
        module, data, labeling = self.assemble(method)
        history = History(self.corpus, labeling)
        callbacks = [labeling, history, *self.options.callbacks]
        own, processes = self.options.callbacks, self.options.processes
        resuming = saving and Resuming(saving.path, saving.seconds, history, own, processes)
        callbacks += [resuming] if resuming else []

        folder = saving.path.parent if saving else None
        fits = self.recipe.meta_iterations + 1
        options = self.options
        if self.recipe.fine_tune:  # A pretrained backbone may have weights that no loss reaches.
            options = replace(options, arguments={**options.arguments, "strategy": FINDING_UNUSED})
        fit(options.trainer(fits, self.device, callbacks, folder), module, data)
        measured = replace(labeling.outcome, history=history.entries, confusion=history.confusion)
        return replace(measured, seconds=resuming.seconds) if resuming else measured
