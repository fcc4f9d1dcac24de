import pytest
import torch
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, close, model
from vitdemo.explaining.batches import explain_each


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("name", ["vit-ti16", pytest.param("resnet50", marks=pytest.mark.slow)])
def test_pictures_that_share_a_pass_get_their_own_answers_in_order(name):
    dog = Image.open(DOG).convert("RGB")
    images = [PAIR, dog, b"%PDF", *(dog.rotate(turn) for turn in range(20, 200, 20))]
    answers = [*explain_each(model(name), images, 32, "whole", lambda _, explanation: explanation)]
    assert "PDF" in str(answers.pop(2))
    for image, explanation in zip(images[:2] + images[3:], answers, strict=True):
        alone = vitdemo.explain(model(name), image, 32)
        close(explanation.probabilities, alone.probabilities, 1e-4)
        if name != "resnet50":
            close(explanation.rollout(), alone.rollout(), 1e-5)
    close(
        answers[3].edited(edits := vitdemo.Edits(shuffle=1)).probabilities,
        vitdemo.explain(model(name), images[4], 32, edits=edits).probabilities,
        1e-4,
    )
