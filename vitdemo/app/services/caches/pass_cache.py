"""Keeps recent explanations, so that all questions about one picture and model share a forward pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from weakref import WeakSet

from PIL import Image

from vitdemo.app import limits
from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.requests import PassRequest
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.services.storage.picture_store import PictureStore
from vitdemo.explaining.comparison import with_edits_of
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, bytes_held
from vitdemo.model.loaded import Model
from vitdemo.pictures.edits import Edits


class PassKey(NamedTuple):
    """What an explanation was made from. The "beside" fields are those of Compare's other set-up."""

    picture: str
    model: Model
    patch_size: int | None
    adapted: bool
    edits: Edits = Edits()
    beside_model: Model | None = None
    beside_patch_size: int | None = None
    phrases: tuple[str, ...] | None = None

    def is_another_edit_of(self, other: "PassKey") -> bool:
        same_start = (self.picture, self.model, self.patch_size) == (other.picture, other.model, other.patch_size)
        return same_start and self.edits not in (Edits(), other.edits)


class PassCache:
    def __init__(self, pictures: PictureStore) -> None:
        self._pictures, self._dropped_models = pictures, WeakSet[Model]()
        self._explanations = LRUCache[Explanation](limits.CACHED_PASSES, bytes_held)

    @contextmanager
    def explained(
        self, request: PassRequest, models: Sequence[Model], pictures: Mapping[str, Image.Image], may_evict: bool
    ) -> Iterator[Explanation]:
        """Finds or makes the explanation that a request names. `models` are those of its set-ups, in their order.

        Each stage is cached: the unedited picture, its edits, the set-up beside it, and the typed classes.
        Without `may_evict`, a new explanation is kept only if that pushes out no other.
        """
        cached = partial(self._get_or_make, may_evict=may_evict)

        def unedited(key: PassKey) -> Explanation:
            return cached(key, lambda: explain(key.model, pictures[key.picture], key.patch_size, adapted=key.adapted))

        key = PassKey(request.picture, models[0], request.patch_size, request.adapted)
        explanation, *second = (unedited(key._replace(picture=name)) for name in request.pictures().values())
        if request.edits != Edits():
            key = key._replace(edits=request.edits)
            # One stroke of the eraser makes many edits. Only the last is needed again, and it can reuse their memory.
            self._explanations.forget(lambda old: old.is_another_edit_of(key))
            with errors_about("patch"):
                explanation = cached(key, partial(explanation.edited, request.edits))
        if beside := request.beside:
            other = unedited(PassKey(request.picture, models[1], beside.patch_size, request.adapted))
            key = key._replace(beside_model=models[1], beside_patch_size=beside.patch_size)
            explanation = cached(key, partial(with_edits_of, explanation, other))
        if request.phrases and explanation.model.capabilities.typed_classes:
            key = key._replace(phrases=request.phrases)
            explanation = cached(key, partial(explanation.with_classes, request.phrases))
        try:
            yield request.combined(explanation, *second)
        finally:
            if self._explanations.get(key):
                self._explanations.put(key, explanation)  # This weighs it again, since its use may have added arrays.

    def forget_picture(self, name: str) -> None:
        self._explanations.forget(lambda key: key.picture == name)

    def forget_model(self, model: Model) -> None:
        self._dropped_models.add(model)
        self._explanations.forget(lambda key: model in (key.model, key.beside_model))

    def _get_or_make(self, key: PassKey, make: Callable[[], Explanation], may_evict: bool) -> Explanation:
        explanation = self._explanations.get(key) or make()
        # A model or a picture may have been dropped during the pass, and the explanation would keep it in memory.
        is_model_dropped = any(model in self._dropped_models for model in (key.model, key.beside_model))
        fits = may_evict or self._explanations.weight + bytes_held(explanation) <= limits.CACHED_PASSES
        if fits and not is_model_dropped and self._pictures.cached(key.picture):
            self._explanations.put(key, explanation)
        return explanation
