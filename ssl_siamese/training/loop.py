"""The loop that both the command line and the Python API run."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import Split
from ssl_siamese.errors import InputError
from ssl_siamese.hardware import uses_bfloat16
from ssl_siamese.models import Classifier
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.training import metrics
from ssl_siamese.training.cross_validation import cross_validate
from ssl_siamese.training.datamodule import SplitDataModule
from ssl_siamese.training.embeddings import Embeddings
from ssl_siamese.training.inputs import count_labels
from ssl_siamese.training.module import Objective, TripletModule
from ssl_siamese.training.monitor import Observer, StepMonitor
from ssl_siamese.training.outcome import Outcome
from ssl_siamese.training.pseudo_labeling import PseudoLabelCallback, class_proportions
from ssl_siamese.training.recalibration import Recalibration
from ssl_siamese.training.recipe import Recipe
from ssl_siamese.training.state import Fit, RunState, capture_random, restore_random
from ssl_siamese.training.trainer import run_fit


class SelfTraining:
    """Fit, pseudo-label, repeat. Making one checks that the recipe can train on the corpus.

    Args:
        state_path: Where to save the state after each fit, and to continue from if it exists.
        save_seconds: The longest that a fit trains without saving the state.
    """

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        seed: int,
        device: torch.device,
        state_path: Path | None = None,
        save_seconds: float = 30,
    ) -> None:
        self.corpus, self.recipe, self.seed, self.device = corpus, recipe, seed, device
        self.state_path, self.save_seconds = state_path, save_seconds
        self.data = SplitDataModule(corpus.train, recipe, device)
        if max(count_labels(corpus)) == 1 and self.data.augmentation is None:
            raise InputError(
                "with one label a class and no augmentation, no triplet has a positive: "
                "label more images, or add augmentation=auto"
            )
        if recipe.pseudo_labels.patch_weight and self.data.inputs.ndim == 2:
            raise InputError("pseudo_labels.patch_weight needs images, not feature vectors")
        self.proportions = class_proportions(recipe.pseudo_labels, corpus)
        self.objective = self._new_objective(fit_number=0)
        self.history: list[dict[str, Any]] = []

    def run(self, observers: Sequence[Observer] = ()) -> Outcome:
        """Train to the end. The recipe's folds come first, and set the classifier's temperature."""
        held_out = cross_validate(self.corpus, self.recipe.folds, self.seed, self._train_fold)
        outcome = self._train(observers)
        if held_out is not None:
            outcome.classifier.temperature = held_out.temperature(outcome.classifier.temperature)
        return replace(outcome, held_out=held_out)

    def _train_fold(self, corpus: Corpus, fold: int) -> tuple[Tensor, Tensor]:
        path = self.state_path and self.state_path.with_stem(f"{self.state_path.stem}-fold-{fold}")
        training = SelfTraining(
            corpus, self.recipe, self.seed, self.device, path, self.save_seconds
        )
        outcome = training._train(observers=())
        return outcome.transduction()[0], outcome.distances

    def _train(self, observers: Sequence[Observer]) -> Outcome:
        self.observers = observers
        state = RunState(**vars(self.data.split), weights=self.objective.state_dict())
        if self.state_path is not None and self.state_path.exists():
            state = RunState.load(self.state_path)
            self.objective.load_state_dict(state.weights)
            self.data.split = Split(state.labels, state.since)
        self.history = state.history
        self.last_saved = time.monotonic()
        self.started = self.last_saved - state.seconds
        for observer in observers:
            observer.run_started(state)

        outcome = self._meta_iteration(resumed=state if state.step else None)
        while outcome is None:
            self._save()
            outcome = self._meta_iteration()
        return outcome

    @property
    def seconds(self) -> float:
        """The time since the run began, less what was lost between attempts."""
        return time.monotonic() - self.started

    def _meta_iteration(self, resumed: RunState | None = None) -> Outcome | None:
        """Fit, pseudo-label and measure. Return the outcome if that fit was the last."""
        split = self.data.split
        module = self._prepare_fit(resumed)
        monitor = StepMonitor(module.fit, lambda *reading: self._on_reading(module, *reading))
        embeddings = Embeddings(self.objective.embedder, self.data.inputs, self.dimensions)
        labeling = PseudoLabelCallback(self.recipe, self.data, embeddings, self.proportions)
        callbacks = [monitor, labeling]
        if self.recipe.training.recalibrate:
            callbacks.insert(1, Recalibration(self.objective.embedder, self.data))
        run_fit(module, self.data, callbacks, self.device)

        references = split.labeled.nonzero()[:, 0] if labeling.stop_reason else labeling.references
        classifier = self._classifier(embeddings.of(references), split.labels[references])
        # The two errors that a run reports are what its saved model would give, in float32.
        exact = bool(labeling.stop_reason) or not self.history
        test, validation = (
            metrics.confusion_matrix(classifier, samples, exact) if samples else None
            for samples in (self.corpus.test, self.corpus.validation)
        )
        entry = {
            "meta_iteration": module.fit.number,
            "steps": module.fit.steps,
            "n_labeled": int(split.labeled.sum()),
            "test_error": None if test is None else metrics.error_percent(test),
            "validation_error": None if validation is None else metrics.error_percent(validation),
            "pseudo_label_accuracy": metrics.pseudo_label_accuracy(split, self.corpus.truth),
            "pseudo_label_counts": metrics.pseudo_label_counts(split, len(self.corpus.classes)),
            "unreached": labeling.unreached,
            **monitor.latest,
        }
        self.history.append(entry)
        for observer in self.observers:
            observer.fit_finished(entry)
        if labeling.stop_reason is None:
            return None
        everything = embeddings.of(torch.arange(len(split.labels)))
        itself = None  # No image may vouch for its own label.
        if self.recipe.classify_by == "nearest":
            itself = torch.where(split.labeled, split.labeled.cumsum(0) - 1, -1).to(self.device)
        distances = classifier.distances(everything, itself).cpu()
        return Outcome(
            classifier, split, everything, distances, self.history, test, labeling.stop_reason
        )

    def _classifier(self, references: Tensor, labels: Tensor) -> Classifier:
        classes, labels = self.corpus.classes, labels.to(self.device)
        if self.recipe.classify_by == "mean":
            means = [references[labels == label].mean(dim=0) for label in range(len(classes))]
            references, labels = torch.stack(means), torch.arange(len(classes), device=self.device)
        shape = list(self.data.inputs.shape[1:])
        return Classifier(classes, shape, self.objective.embedder, references, labels)

    def _prepare_fit(self, resumed: RunState | None) -> TripletModule:
        number, labeled = len(self.history), self.data.split.labeled
        steps = self.recipe.steps(number, int(labeled.sum()), len(labeled))
        self.data.fit = Fit(number, steps, self._seed(number), resumed.step if resumed else 0)
        if resumed:
            restore_random(resumed.random, self.device)
        else:
            if number and self.recipe.training.new_weights:
                self.objective = self._new_objective(number)
            torch.manual_seed(self.data.fit.seed)
        optimizer_state = resumed.optimizer if resumed else None
        return TripletModule(self.objective, self.recipe.training, self.data.fit, optimizer_state)

    def _new_objective(self, fit_number: int) -> Objective:
        torch.manual_seed(self._seed(fit_number) + 1)
        training, inputs = self.recipe.training, self.data.inputs
        network = self.recipe.network(inputs.shape[1:])
        embedder = Embedder(network, inputs.shape[1], training.unit_length, training.mirror)
        if training.standardize or inputs.ndim == 2:
            embedder.standardize_for(inputs)
        embedder.to(self.device).mixed_precision = uses_bfloat16(training.precision, self.device)
        try:
            self.dimensions = embedder.embed(inputs[:2]).shape[1]
        except RuntimeError as error:
            cause = "feature vectors need recipe=transfer" if inputs.ndim == 2 else error
            raise InputError(
                f"the network {type(network).__name__} cannot take inputs of shape "
                f"{list(inputs.shape[1:])}: {cause}"
            ) from error
        objective = Objective(embedder, training, self.dimensions, len(self.corpus.classes))
        return objective.to(self.device)

    def _seed(self, fit_number: int) -> int:
        """Each fit has a seed of its own, so that it does not depend on the draws before it."""
        return int(np.random.SeedSequence([self.seed, fit_number]).generate_state(1)[0])

    def _on_reading(self, module: TripletModule, step: int, statistics: dict[str, float]) -> None:
        for observer in self.observers:
            observer.steps_taken(module.fit, step, statistics)
        if step < module.fit.steps and time.monotonic() - self.last_saved >= self.save_seconds:
            optimizer, random = module.optimizer.state_dict(), capture_random(self.device)
            self._save(step=step, optimizer=optimizer, random=random)

    def _save(self, **unfinished_fit: Any) -> None:
        self.last_saved = time.monotonic()
        if self.state_path is None:
            return
        for observer in self.observers:
            observer.state_saving()
        RunState(
            **vars(self.data.split),
            weights=self.objective.state_dict(),
            history=self.history,
            seconds=self.seconds,
            **unfinished_fit,
        ).save(self.state_path)
