"""Loads the text tower of a CLIP from an OpenCLIP weights file. timm itself loads only the image tower."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

from vitdemo.loading.converting.foreign_vit import layer_weights
from vitdemo.model.families import build
from vitdemo.model.loaded import Model
from vitdemo.model.text_tower import TextTower

_PLAIN_SETTINGS = {"context_length", "vocab_size", "width", "heads", "layers"}
_BLOCK_NAMES = {  # Transformers' name for each part, and OpenCLIP's
    "layer_norm1": "ln_1",
    "self_attn.out_proj": "attn.out_proj",
    "layer_norm2": "ln_2",
    "mlp.fc1": "mlp.c_fc",
    "mlp.fc2": "mlp.c_proj",
}


def with_text_tower(model: Model, projection: nn.Module, file: Path, settings: dict[str, Any]) -> Model:
    """Returns the model with its text tower, or unchanged if that tower is of another design than OpenAI's."""
    text = settings.get("text_cfg", {})
    if text.keys() != _PLAIN_SETTINGS or not isinstance(projection, nn.Linear):
        return model
    import transformers  # It takes seconds, so it is imported only when needed.

    end = "<|endoftext|>"
    tokenizer = transformers.TokenizersBackend(
        tokenizer_file=str(file.with_name("tokenizer.json")), unk_token=end, pad_token=end
    )
    text_config = transformers.CLIPTextConfig(
        vocab_size=text["vocab_size"],
        hidden_size=text["width"],
        intermediate_size=4 * text["width"],
        projection_dim=settings["embed_dim"],
        num_hidden_layers=text["layers"],
        num_attention_heads=text["heads"],
        max_position_embeddings=text["context_length"],
        hidden_act="quick_gelu" if settings.get("quick_gelu") else "gelu",
    )
    with safe_open(file, "pt") as saved:
        names = [name for name in saved.keys() if not name.startswith("visual.")]  # noqa: SIM118
        theirs = {name: saved.get_tensor(name).float() for name in names}
    with torch.random.fork_rng(devices=[]):
        network = transformers.CLIPTextModelWithProjection(text_config)
    network.load_state_dict(_renamed(theirs, text["layers"]))

    config = replace(model.vit.config, head_layers=(projection.out_features, "unit"))
    weights = model.vit.state_dict() | layer_weights("head_layers.0", projection)
    tower = TextTower(network.eval(), tokenizer, float(theirs["logit_scale"].exp()), bias=None)
    return replace(model, network=build(config, weights), text=tower)


def _renamed(theirs: dict[str, torch.Tensor], depth: int) -> dict[str, torch.Tensor]:
    """Returns OpenCLIP's text weights under the names that Transformers uses."""
    weights = {
        "embeddings.token_embedding.weight": theirs["token_embedding.weight"],
        "embeddings.position_embedding.weight": theirs["positional_embedding"],
    }
    for kind in ("weight", "bias"):
        weights[f"final_layer_norm.{kind}"] = theirs[f"ln_final.{kind}"]
        for number in range(depth):
            new, old = f"encoder.layers.{number}", f"transformer.resblocks.{number}"
            for new_name, old_name in _BLOCK_NAMES.items():
                weights[f"{new}.{new_name}.{kind}"] = theirs[f"{old}.{old_name}.{kind}"]
            for letter, part in zip("qkv", theirs[f"{old}.attn.in_proj_{kind}"].chunk(3), strict=True):
                weights[f"{new}.self_attn.{letter}_proj.{kind}"] = part
    inner = {f"text_model.{name}": tensor for name, tensor in weights.items()}
    return inner | {"text_projection.weight": theirs["text_projection"].T}
