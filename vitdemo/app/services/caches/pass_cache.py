"""Keeps recent explanations, so that all questions about one picture and model share a forward pass."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PIL import Image

from vitdemo.app import limits
from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.requests import PassRequest
from vitdemo.app.services.result_cache import ResultCache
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


class PassCache(ResultCache[Explanation]):
    def __init__(self, pictures: PictureStore) -> None:
        super().__init__(limits.CACHED_PASSES, bytes_held)
        self._pictures = pictures

    def explained(
        self, request: PassRequest, models: Sequence[Model], pictures: Mapping[str, Image.Image], may_evict: bool
    ) -> tuple[Explanation, Callable[[], None]]:
        """Finds or makes the explanation that a request names. `models` are those of its set-ups, in their order.

        Each stage is cached: the unedited picture, its edits, the set-up beside it, and the typed classes.
        Without `may_evict`, a new explanation is kept only if that pushes out no other.
        Call the function that comes with the explanation after each use, since a use may add arrays to its weight.
        """
        cached = partial(self._stage, may_evict=may_evict)

        def unedited(key: PassKey) -> Explanation:
            return cached(key, lambda: explain(key.model, pictures[key.picture], key.patch_size, adapted=key.adapted))

        key = PassKey(request.picture, models[0], request.patch_size, request.adapted)
        explanation, *second = (unedited(key._replace(picture=name)) for name in request.pictures().values())
        if request.edits != Edits():
            key = key._replace(edits=request.edits)
            # One stroke of the eraser makes many edits. Only the last is needed again, and it can reuse their memory.
            self.forget(lambda old: old.is_another_edit_of(key))
            with errors_about("patch"):
                explanation = cached(key, partial(explanation.edited, request.edits))
        if beside := request.beside:
            other = unedited(PassKey(request.picture, models[1], beside.patch_size, request.adapted))
            key = key._replace(beside_model=models[1], beside_patch_size=beside.patch_size)
            explanation = cached(key, partial(with_edits_of, explanation, other))
        if request.phrases and explanation.model.capabilities.typed_classes:
            key = key._replace(phrases=request.phrases)
            explanation = cached(key, partial(explanation.with_classes, request.phrases))
        return request.combined(explanation, *second), partial(self._weigh_again, key)

    def _weigh_again(self, key: PassKey) -> None:
        if explanation := self.get(key):
            self.put(key, explanation)

    def _stage(self, key: PassKey, make: Callable[[], Explanation], may_evict: bool) -> Explanation:
        explanation = self.get(key) or make()
        fits = may_evict or self.weight + bytes_held(explanation) <= limits.CACHED_PASSES
        if fits and self._pictures.cached(key.picture):  # The picture may have been dropped during the pass.
            self.put(key, explanation)
        return explanation
