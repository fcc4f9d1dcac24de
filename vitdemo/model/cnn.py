"""The small convolutional network that the `cnn` recipe trains, for comparison with a ViT."""

from dataclasses import dataclass

from torch import Tensor, nn

SMALL = "small"  # A run's config.json has this as the architecture of `SmallCNN`.


@dataclass(frozen=True)
class CNNConfig:
    architecture: str = SMALL  # Older saved models may also have "resnet50" here.
    image_size: int = 32
    patch_size: int = 8  # A CNN has no patches. This is the side of one cell of its last feature map, in pixels.
    classes: int = 1000

    @property
    def input_size(self) -> tuple[int, int]:
        return self.image_size, self.image_size


class SmallCNN(nn.Module):
    """A CNN of five 3 x 3 convolutions, which costs about as much as the ViT of the `vit` recipe."""

    def __init__(self, config: CNNConfig) -> None:
        super().__init__()
        self.config, self.features, channels = config, nn.Sequential(), 3
        for width, halves in ((32, True), (64, False), (128, True), (128, False), (128, True)):
            self.features.append(nn.Conv2d(channels, width, 3, padding=1, bias=False))
            self.features.extend([*([nn.MaxPool2d(2)] if halves else []), nn.BatchNorm2d(width), nn.ReLU()])
            channels = width
        self.head = nn.Linear(channels, config.classes)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.features(pixels)  # [B, 3, h, w] -> [B, 128, h / 8, w / 8]
        return self.head(features.mean(dim=(2, 3)))
