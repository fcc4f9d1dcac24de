"""Computes Grad-CAM (Selvaraju et al., 2017) for any network, as the pytorch-grad-cam library does."""

from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass
from vitdemo.model.stages import resized


def grad_cam(class_pass: ClassPass) -> Tensor:
    """Sums the channels of a feature map, each weighted by its mean gradient, and keeps the positive part.

    The feature map is the last one on which the score depends. After that, only a class token may still be read.
    """
    model, batch = class_pass.model, class_pass.pixels[None].clone()
    answer = model.family.last_blocks(model.network, batch, class_pass.grid, class_pass.intervention)
    gradients = grad(class_pass.score(answer), [block.tensor for block in answer.blocks], materialize_grads=True)
    for (features, as_map), gradient in zip(answer.blocks[::-1], gradients[::-1], strict=True):
        weights = as_map(gradient)[0].float().mean(dim=(1, 2), keepdim=True)  # [channels, 1, 1]
        heat = (weights * as_map(features)[0]).sum(dim=0, keepdim=True).relu()
        if weights.any():
            break
    return resized(heat, class_pass.grid)[0]


METHOD = ClassMapMethod(
    label="Grad-CAM",
    description="Grad-CAM is the usual method for a CNN. In a ViT it uses the tokens that enter the last attention.",
    caption="Bright {cells} are the strongest evidence for “{label}”, according to Grad-CAM.",
    compute=grad_cam,
    needs=(),
)
