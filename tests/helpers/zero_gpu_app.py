"""A Space's program under the real `spaces` package: python -m tests.helpers.zero_gpu_app [spaces-first]

It loads a model and makes a class map before it builds the app. Asking torch about CUDA before `spaces` is imported
would stop a real Space from starting, so here it fails.
"""

import sys

import torch

import vitdemo


def refuse():
    raise AssertionError("CUDA was asked for before `spaces` was imported.")


if __name__ == "__main__":
    if "spaces-first" in sys.argv:
        import spaces  # noqa: F401
    else:
        torch.cuda.is_available = refuse
    own = vitdemo.load("vit-ti16")
    explanation = vitdemo.explain(own, vitdemo.EXAMPLES / "dog.jpg")
    assert own.device.type == "cpu" and explanation.prediction().label == "golden retriever"
    assert explanation.class_map().isfinite().all()
    vitdemo.create_app([own, "vit-s16"]).launch()
