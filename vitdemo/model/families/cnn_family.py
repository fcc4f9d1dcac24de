"""How CNNs are built, run and measured. They give classes and class maps, but have no tokens or attention."""

from typing import Any

from torch import Tensor, nn

from vitdemo.intervention import Intervention
from vitdemo.model.cnn import CNNConfig
from vitdemo.model.families.family import Family, FeatureMap
from vitdemo.pictures.framing import Grid


class CNNFamily(Family[CNNConfig]):
    key = "cnn"
    kind = "a CNN"

    def make(self) -> nn.Module:
        return self.config.make()

    def feature_map(self, network: Any, pixels: Tensor, grid: Grid, intervention: Intervention) -> FeatureMap:
        features = network.forward_features(pixels).requires_grad_()  # [1, channels, rows, cols]
        return FeatureMap(network.forward_head(features), features, lambda batch: batch[0])
