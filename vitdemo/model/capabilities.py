"""What a model can give, and the sentence that explains each thing that it cannot."""

from dataclasses import dataclass
from typing import Literal, get_args

Capability = Literal["attention", "tokens", "switches", "patch_size", "fine_tuning", "classes", "typed_classes"]


@dataclass(frozen=True)
class Capabilities:
    """What a model can give. The page and the API offer only this, and `Model.require` refuses the rest."""

    attention: bool = False  # It has attention weights, which rollout and the attention maps need.
    tokens: bool = False  # A pass leaves a trace with every layer's tokens, which Inside needs.
    switches: bool = False  # Its position embeddings, heads, layers and neurons can be switched off.
    patch_size: bool = False  # It cuts the picture into patches, whose size can be chosen from `patch_sizes`.
    fine_tuning: bool = False  # vitdemo can train all of its weights, and not only a new classifier.
    classes: bool = False  # It scores classes: its own, or typed ones.
    typed_classes: bool = False  # It has a text tower, so any phrases can be its classes.

    def __contains__(self, need: Capability) -> bool:
        return getattr(self, need)

    def names(self) -> list[Capability]:
        return [name for name in get_args(Capability) if name in self]


REFUSALS: dict[Capability, str] = {
    "attention": (
        "{title} is not a plain ViT, so vitdemo has no attention between all of its patches to show. "
        "Use a class map instead."
    ),
    "tokens": "{title} is not a plain ViT, so vitdemo cannot follow its tokens through attention step by step.",
    "switches": (
        "{title} is not a plain ViT, so vitdemo cannot turn off its position embeddings, heads, layers or neurons."
    ),
    "patch_size": "{title} is not a plain ViT, so it has no patch size that vitdemo can change.",
    "fine_tuning": "{title} is not a plain ViT, so vitdemo trains only its classifier. Use the method “head”.",
    "classes": "{title} has no classifier, so it has no classes.",
    "typed_classes": "{title} reads no text, so classes cannot be typed for it. Choose a SigLIP or CLIP model.",
}
