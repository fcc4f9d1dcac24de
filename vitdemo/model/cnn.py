"""The convolutional networks that ViTs are compared with: timm's ResNet, and a small one to train."""

from dataclasses import dataclass

from torch import Tensor, nn

SMALL = "small"  # the architecture name of `SmallCNN`; any other name is timm's


@dataclass(frozen=True)
class CNNConfig:
    architecture: str = "resnet50"
    image_size: int = 224
    patch_size: int = 32  # A CNN has no patches. This is the side of one cell of its last feature map, in pixels.
    classes: int = 1000

    @property
    def input_size(self) -> tuple[int, int]:
        return self.image_size, self.image_size

    @property
    def patch_sizes(self) -> tuple[int, ...]:
        return (self.patch_size,)

    def make(self) -> nn.Module:
        if self.architecture == SMALL:
            return SmallCNN(self)
        import timm  # It takes seconds to import, and our own networks do not need it.

        network = timm.create_model(self.architecture, num_classes=self.classes)
        network.config = self  # type: ignore[assignment]  # Every network carries its config.
        return network


class SmallCNN(nn.Module):
    """A CNN of five 3 x 3 convolutions, which costs about as much as the ViT of the `vit` recipe.

    Its methods have the names that timm uses, so that the same code runs both kinds of CNN.
    """

    def __init__(self, config: CNNConfig) -> None:
        super().__init__()
        self.config, self.features, channels = config, nn.Sequential(), 3
        for width, halves in ((32, True), (64, False), (128, True), (128, False), (128, True)):
            self.features.append(nn.Conv2d(channels, width, 3, padding=1, bias=False))
            self.features.extend([*([nn.MaxPool2d(2)] if halves else []), nn.BatchNorm2d(width), nn.ReLU()])
            channels = width
        self.head = nn.Linear(channels, config.classes)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(pixels))

    def forward_features(self, pixels: Tensor) -> Tensor:
        return self.features(pixels)  # [B, 3, h, w] -> [B, 128, h / 8, w / 8]

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features.mean(dim=(2, 3)))
