"""Models of a few kilobytes with random weights, for tests that need no trained model."""

import tempfile
from dataclasses import replace
from pathlib import Path

import tokenizers
import torch
import transformers

from tests.helpers import model
from vitdemo.model.config import ViTConfig
from vitdemo.model.loaded import Model
from vitdemo.model.traced_vit import TracedViT

SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def word_tokenizer(*words):
    vocabulary = {word: number for number, word in enumerate(("<unk>", "<pad>", "</s>", *words))}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.TokenizersBackend(tokenizer_object=backend, unk_token="<unk>", pad_token="<pad>")


def tiny_vit(**choices):
    """A ViT of our own with 4 × 4 patches. The choices are those of `ViTConfig`."""
    config = ViTConfig(**{"image_size": 64, "width": 16, "depth": 2, "heads": 2, "classes": 3} | choices)
    network = TracedViT(config).eval().requires_grad_(False)
    halves = (0.5,) * config.channels
    preprocessing = replace(model().preprocessing, mean=halves, std=halves)
    return Model("tiny", "Tiny", network, preprocessing, tuple("abc"[: config.classes]))


def tiny_classifier(labels, seed=0):
    torch.manual_seed(seed)
    config = transformers.ViTConfig(**SIZES, image_size=32, patch_size=16, id2label=dict(enumerate(labels)))
    return transformers.ViTForImageClassification(config)


def tiny_siglip(seed=0):
    """The model, its tokenizer and its image processor."""
    torch.manual_seed(seed)
    text = SIZES | {"vocab_size": 16, "bos_token_id": 0, "eos_token_id": 2}
    config = transformers.SiglipConfig(text_config=text, vision_config=SIZES | {"image_size": 32})
    processor = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    return transformers.SiglipModel(config), word_tokenizer("cat", "mug", f"word{seed}"), processor


def files_of(*parts, **options):
    """What `save_pretrained` writes for these parts of a model, as the bytes of each file."""
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            part.save_pretrained(folder, **options)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}
