"""The text encoder of CLIP or SigLIP, which turns typed phrases into the weights of a classifier."""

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

CACHED_PHRASES = 2000
BATCH_SIZE = 32
# Phrases are separated by line breaks, or by the commas of Latin, Chinese, Japanese and Arabic script.
PHRASE_SEPARATORS = "\n,\uff0c\u3001\uff64\u060c"
# These are the prompts that each model's makers evaluated it with.
TEMPLATES = {"siglip": "This is a photo of {}.", "clip": "a photo of {}."}


@dataclass(eq=False)
class TextTower:
    """A text encoder from Transformers, with its tokenizer and a cache of the phrases that it has embedded."""

    network: Any  # a SiglipTextModel or a CLIPTextModelWithProjection
    tokenizer: Any
    scale: float  # multiplies a cosine similarity to give a logit
    bias: float | None  # Only SigLIP has one. With it, SigLIP learned to judge each phrase by itself.
    _cache: LRUCache[str, Tensor] = field(default_factory=lambda: LRUCache(CACHED_PHRASES), init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def kind(self) -> str:
        return "clip" if self.bias is None else "siglip"

    def head(self, phrases: tuple[str, ...], template: str | None) -> nn.Linear:
        """Returns a linear layer that maps a picture's unit-length embedding to a logit for each phrase."""
        template = TEMPLATES[self.kind] if template is None else template
        if not isinstance(template, str) or "{}" not in template:
            raise InputError("A template must be a sentence with {} in place of the phrase, as in “a photo of {}.”")
        with torch.inference_mode(False), torch.no_grad():
            # All of these models learned from lower case, but SigLIP 2's tokenizer leaves that to its caller.
            rows = self.scale * self._embeddings([template.replace("{}", phrase).lower() for phrase in phrases])
            head = nn.Linear(rows.shape[1], len(rows), device="meta")
            head.load_state_dict({"weight": rows, "bias": rows.new_full([len(rows)], self.bias or 0)}, assign=True)
        return head.requires_grad_(False)

    def fit(self, logits: Tensor) -> Tensor:
        """Returns how well each phrase fits by itself: SigLIP's probability of a match, or CLIP's cosine."""
        return logits / self.scale if self.bias is None else logits.sigmoid()

    def _embeddings(self, sentences: list[str]) -> Tensor:
        """Returns unit-length embeddings, [sentences, E]. Only sentences that are not in the cache are run."""
        with self._lock:  # A tokenizer cannot serve two threads at once.
            found = {sentence: self._cache[sentence] for sentence in sentences if sentence in self._cache}
            new = [sentence for sentence in sentences if sentence not in found]
            tokens = [self._tokens(sentence) for sentence in new]
        for first in range(0, len(new), BATCH_SIZE):
            output = self.network(torch.tensor(tokens[first : first + BATCH_SIZE], device=self.network.device))
            vectors = output.text_embeds if self.kind == "clip" else output.pooler_output
            found.update(zip(new[first:], F.normalize(vectors.float(), dim=-1), strict=False))
        with self._lock:
            self._cache.update(found)
        return torch.stack([found[sentence] for sentence in sentences])

    def _tokens(self, sentence: str) -> list[int]:
        """Returns the sentence's token ids, padded to the full length, as they were in SigLIP's training."""
        tokenizer, length = self.tokenizer, self.network.config.max_position_embeddings
        ids = tokenizer(sentence, split_special_tokens=True, verbose=False)["input_ids"]
        if len(ids) > length:
            raise InputError(
                f"{quoted([sentence[:40] + '…'])} is too long: the model reads at most {length} word pieces."
            )
        return ids + [tokenizer.pad_token_id] * (length - len(ids))


def as_phrases(classes: Iterable[str] | str) -> tuple[str, ...]:
    """Returns the phrases in a list, or in one text with commas between them.

    Extra spaces are removed, and a repeated phrase counts once.
    """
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
