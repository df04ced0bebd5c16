"""The loss, the networks, and the classifier that a run returns."""

from ssl_siamese.models.classifier import Classifier
from ssl_siamese.models.head import LinearHead
from ssl_siamese.models.loss import BatchAllTripletLoss
from ssl_siamese.models.model_file import load_model
from ssl_siamese.models.modern import FastNet, ResNet9, WideResNet
from ssl_siamese.models.networks import CifarNet, SmallNet
from ssl_siamese.models.timm_net import TimmNet

__all__ = [
    "BatchAllTripletLoss",
    "CifarNet",
    "Classifier",
    "FastNet",
    "LinearHead",
    "ResNet9",
    "SmallNet",
    "TimmNet",
    "WideResNet",
    "load_model",
]
