"""The Callback that runs between fits. It shows each fit to the method, and hands on its split."""

from dataclasses import replace
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from ssl_siamese.engine.module import TripletModule
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import Labeler, NearestNeighbor, Selector, TopPercent
from ssl_siamese.methods.method import Loop, Method
from ssl_siamese.settings import PseudoLabels

STOPPED_FROM_OUTSIDE = "a callback or the Trainer ended it"


class PseudoLabelCallback(Callback):
    """Gives the data module a new split after each fit. The Trainer's last epoch is the last fit.

    Args:
        labeler: Guesses the pool's labels. The default is 1-NN.
        selector: Chooses the guesses to trust. The default is the surest 10% of each class.
        classify_by: The ``nearest`` labeled image, the nearest that wins its neighbours' ``vote``,
            or the nearest class ``mean``.
        **settings: The keys of ``pseudo_labels``, such as ``relabel``.

    Attributes:
        classifier: The model of the latest fit, as ``load_model`` returns one.
        labels: After ``fit``, a class name for every image.
        confidence: After ``fit``, the probability of each of those.
    """

    def __init__(
        self,
        labeler: Labeler | None = None,
        selector: Selector | None = None,
        classify_by: str = "vote",
        **settings: Any,
    ) -> None:
        labeler = NearestNeighbor() if labeler is None else labeler
        selector = TopPercent() if selector is None else selector
        self.loop = Loop(labeler, selector, classify_by, PseudoLabels(**settings))
        if self.loop.settings.max_pool:
            raise InputError("max_pool is not PseudoLabelCallback's: pass fewer images")
        self.prepared: Method | None = None

    @classmethod
    def of(cls, method: Method) -> "PseudoLabelCallback":
        callback = cls()
        callback.loop, callback.prepared = method.loop, method
        return callback

    def state_dict(self) -> dict[str, Any]:
        states = {name: part.state_dict() for name, part in self.method.stateful_parts().items()}
        return {name: state for name, state in states.items() if state}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for name, part in self.method.stateful_parts().items():
            if name in state_dict:
                part.load_state_dict(state_dict[name])

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        if not isinstance(pl_module, TripletModule) or (trainer.max_epochs or 0) < 1:
            raise InputError("PseudoLabelCallback needs a TripletModule, and max_epochs of fits")
        self.module, self.data = pl_module, pl_module.data
        self.loop = replace(self.loop, meta_iterations=(trainer.max_epochs or 0) - 1)
        pl_module.method.check(pl_module.settings, self.loop.meta_iterations, None, None)
        device = trainer.strategy.root_device
        self.method = self.prepared or pl_module.method(self.data.corpus, self.loop, device)
        self.stop_reason: str | None = None
        vars(self).pop("fit", None)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_last = trainer.current_epoch >= self.loop.meta_iterations
        self.fit, self.method.unreached = self.module.finished_fit(self.loop, is_last), 0
        self.fit.embeddings.require_healthy(self.fit.references)
        if is_last or trainer.should_stop:
            self.stop_reason = "all meta-iterations are done" if is_last else STOPPED_FROM_OUTSIDE
        elif isinstance(split := self.method.next_split(self.fit), str):
            self.stop_reason, trainer.should_stop = split, True
        else:
            self.data.split = split
        self.classifier = self.method.model(self.fit, is_last=bool(self.stop_reason))
        self.module.classifier = self.classifier
        self.module.log_metrics(
            {
                "train/meta_iteration": trainer.current_epoch,
                "pseudo_labels/n_labeled": int(self.fit.split.labeled.sum()),
                "pseudo_labels/unreached": self.method.unreached,
            }
        )

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.to(trainer.strategy.root_device)  # Lightning leaves it on the CPU.
        # It began from the checkpoint of a finished run, or a callback has put in other weights.
        is_new = not hasattr(self, "fit")
        if is_stale := is_new or self.fit.embeddings.stale:
            fresh = self.module.finished_fit(self.loop, is_last=True)
            self.fit = fresh if is_new else replace(fresh, split=self.fit.split)
        if is_stale or not self.stop_reason:
            self.classifier = self.module.classifier = self.method.model(self.fit, True)
        self.stop_reason = self.stop_reason or STOPPED_FROM_OUTSIDE
        self.outcome = self.method.outcome(self.fit, self.classifier, self.stop_reason)
        labels, self.confidence = self.outcome.transduction()
        self.labels = [self.data.classes[label] for label in labels.tolist()]
