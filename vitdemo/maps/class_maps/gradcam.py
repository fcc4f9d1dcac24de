"""Computes Grad-CAM (Selvaraju et al., 2017) for a CNN or a ViT, as the pytorch-grad-cam library does."""

from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass


def grad_cam(class_pass: ClassPass) -> Tensor:
    """Sums the channels of the last feature map, each weighted by its mean gradient, and keeps the positive part."""
    model, batch = class_pass.model, class_pass.pixels[None].clone()
    answer = model.family.feature_map(model.network, batch, class_pass.grid, class_pass.intervention)
    features, on_grid = answer.features, answer.on_grid
    [gradient] = grad(class_pass.score(answer), features)
    weights = on_grid(gradient).mean(dim=(1, 2), keepdim=True)  # [channels, 1, 1]
    return (weights * on_grid(features)).sum(dim=0).relu()


METHOD = ClassMapMethod(
    label="Grad-CAM",
    description="Grad-CAM is the usual method for a CNN. In a ViT it uses the tokens that enter the last attention.",
    caption="Bright {cells} are the strongest evidence for “{label}”, according to Grad-CAM.",
    compute=grad_cam,
    needs=(),
)
