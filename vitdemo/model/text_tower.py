"""The text half of CLIP or SigLIP, which turns phrases into the rows of a head. Transformers has its layers."""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from torch import Tensor, nn

from vitdemo.errors import InputError, check_type
from vitdemo.text import is_unicode, quoted

REMEMBERED = 2000  # phrases
TOGETHER = 32
# A line break, and the commas of Latin, Chinese, Japanese and Arabic script.
PHRASE_SEPARATORS = "\n,\uff0c\u3001\uff64\u060c"
# The wording that each kind was tested with by its makers.
TEMPLATES = {"siglip": "This is a photo of {}.", "clip": "a photo of {}."}


@dataclass(eq=False)
class TextTower:
    network: Any  # a SiglipTextModel or a CLIPTextModelWithProjection
    tokenizer: Any
    scale: float  # from a cosine to a score
    bias: float | None  # SigLIP adds it, and so learned to judge one phrase by itself
    _known: LRUCache[str, Tensor] = field(default_factory=lambda: LRUCache(REMEMBERED), init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def kind(self) -> str:
        return "clip" if self.bias is None else "siglip"

    def head(self, phrases: tuple[str, ...], template: str | None) -> nn.Linear:
        """A layer from a picture's direction to a score for each phrase."""
        template = TEMPLATES[self.kind] if template is None else template
        if not isinstance(template, str) or "{}" not in template:
            raise InputError("A template is a sentence with {} in the place of the phrase.")
        with torch.inference_mode(False), torch.no_grad():
            # All of these models learned from lower case, but SigLIP 2's tokenizer leaves that to its caller.
            rows = self.scale * self._directions([template.replace("{}", phrase).lower() for phrase in phrases])
            head = nn.Linear(rows.shape[1], len(rows), device="meta")
            head.load_state_dict({"weight": rows, "bias": rows.new_full([len(rows)], self.bias or 0)}, assign=True)
        return head.requires_grad_(False)

    def fit(self, logits: Tensor) -> Tensor:
        """How well each phrase fits by itself: SigLIP's own probability of a match, or CLIP's cosine."""
        return logits / self.scale if self.bias is None else logits.sigmoid()

    def _directions(self, sentences: list[str]) -> Tensor:
        """[sentences, E]. Only those that are new are run."""
        with self._lock:  # a tokenizer cannot serve two threads at once
            found = {sentence: self._known[sentence] for sentence in sentences if sentence in self._known}
            new = [sentence for sentence in sentences if sentence not in found]
            tokens = [self._tokens(sentence) for sentence in new]
        for first in range(0, len(new), TOGETHER):
            output = self.network(torch.tensor(tokens[first : first + TOGETHER], device=self.network.device))
            vectors = output.text_embeds if self.kind == "clip" else output.pooler_output
            found.update(zip(new[first:], F.normalize(vectors.float(), dim=-1), strict=False))
        with self._lock:
            self._known.update(found)
        return torch.stack([found[sentence] for sentence in sentences])

    def _tokens(self, sentence: str) -> list[int]:
        """Padded to the full length, which is how SigLIP was trained."""
        tokenizer, length = self.tokenizer, self.network.config.max_position_embeddings
        ids = tokenizer(sentence, split_special_tokens=True, verbose=False)["input_ids"]
        if len(ids) > length:
            raise InputError(f"{quoted([sentence[:40] + '…'])} is too long: the model reads {length} word pieces.")
        return ids + [tokenizer.pad_token_id] * (length - len(ids))


def as_phrases(classes: Iterable[str] | str) -> tuple[str, ...]:
    """From a list, or from one text with commas between them. Spaces are tidied, and a repeated phrase counts once."""
    check_type(classes, Iterable, "Classes are a list of phrases.")
    given = re.split(f"[{PHRASE_SEPARATORS}]", classes) if isinstance(classes, str) else list(classes)
    for phrase in given:
        check_type(phrase, str, "A class is a phrase, such as “a red mug”.")
    by_spelling: dict[str, str] = {}
    for phrase in filter(None, (" ".join(phrase.split()) for phrase in given)):
        by_spelling.setdefault(phrase.casefold(), phrase)
    if not by_spelling or not all(map(is_unicode, by_spelling)):
        raise InputError("Give one or more phrases in Unicode, such as “a dog, a red mug”.")
    return tuple(by_spelling.values())
