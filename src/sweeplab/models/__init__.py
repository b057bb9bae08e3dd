"""The networks. Each is built from a `DataSpec` and the keys of its YAML file."""

from sweeplab.models.autoencoder import Autoencoder
from sweeplab.models.cnn import CNN
from sweeplab.models.dnn import DNN
from sweeplab.models.textcnn import TextCNN

__all__ = ["CNN", "DNN", "Autoencoder", "TextCNN"]
