"""Grad-CAM for ViTs, as the pytorch-grad-cam library does it."""

from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass, cnn_grad_cam, grad_cam


def vit_grad_cam(class_pass: ClassPass) -> Tensor:
    """The patch tokens that the last attention reads serve as the feature map. No later ones reach the class token."""
    if not class_pass.model.is_vit:
        return cnn_grad_cam(class_pass)
    trace = class_pass.trace(keep="everything")
    tokens = trace.layers[-1].activations.inputs  # [1, T, D]
    [gradient] = grad(class_pass.score(trace.logits), tokens)
    return grad_cam(trace.on_grid(tokens[0].T), trace.on_grid(gradient[0].T))


METHOD = ClassMapMethod(
    label="Grad-CAM",
    description="The usual method for CNNs, on the tokens that the last attention reads.",
    caption="Brighter {cells} are stronger evidence for “{label}”, by Grad-CAM.",
    compute=vit_grad_cam,
    needs=(),
)
