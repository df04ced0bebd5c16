import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

from ssl_siamese import PseudoLabelCallback, SplitDataModule, TripletModule
from ssl_siamese.errors import InputError


def fit(corpus, checkpoint=None):
    torch.manual_seed(0)
    names = [corpus.classes[label] if label >= 0 else -1 for label in corpus.train.labels]
    data = SplitDataModule(corpus.train.inputs.numpy(), names, steps=5)
    module = TripletModule(nn.Sequential(nn.Flatten(), nn.Linear(64, 8)), schedule="cosine")
    labeling, keeping = PseudoLabelCallback(), ModelCheckpoint("kept", "{epoch}", save_top_k=-1)
    trainer = Trainer(max_epochs=4, devices=1, callbacks=[labeling, keeping], logger=False)
    trainer.fit(module, data, ckpt_path=checkpoint)
    return labeling, trainer


def test_lightnings_own_checkpoint_continues_the_loop(corpus):
    unbroken, trainer = fit(corpus)
    assert trainer.callback_metrics["pseudo_labels/n_labeled"] == 89
    continued, _ = fit(corpus, "kept/epoch=1.ckpt")
    assert continued.labels == unbroken.labels
    assert fit(corpus, "kept/epoch=3.ckpt")[0].labels == unbroken.labels
    assert torch.equal(continued.confidence, unbroken.confidence)


def test_a_setting_in_the_wrong_place_is_refused():
    with pytest.raises(InputError, match="batch_size is not TripletModule's"):
        TripletModule(nn.Flatten(), batch_size=10)
