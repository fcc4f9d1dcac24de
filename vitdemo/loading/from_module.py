"""Opens a torch module. A plain ViT becomes our own, and any other network runs as it is."""

from types import ModuleType

import torch
from torch import nn

from vitdemo.loading.as_is.opening import open_as_is
from vitdemo.loading.converting import timm_vits, torchvision_vits, transformers_vits
from vitdemo.loading.converting.copy_and_verify import convert_model
from vitdemo.loading.converting.unsupported import GivesNoScores, UnsupportedPart, refusing_unsupported
from vitdemo.loading.converting.wrappers import adds_weights, pass_down_timm_record, with_wrappers, wrappers_of
from vitdemo.model.loaded import Model
from vitdemo.model.module_copies import cpu_eval_copy
from vitdemo.pictures.framing import Size

# Each of these modules has `is_plain_vit`, `name_of` and `describe`.
_LIBRARIES = (timm_vits, torchvision_vits, transformers_vits)


def from_module(module: nn.Module, name: str | None = None, size: Size | None = None) -> Model:
    """Returns our own copy of the model. The caller's module is left unchanged.

    `size` is the height and width of its input, for a network that does not record them.
    """
    with refusing_unsupported(name or type(module).__name__), torch.autocast("cpu", enabled=False):
        if any(map(nn.parameter.is_lazy, module.parameters())):
            raise UnsupportedPart("it has a lazy layer with no weights yet. Run it once, or load its weights")
        if any(weight.is_meta for weight in module.parameters()):
            raise UnsupportedPart("it is on the meta device, and has no weights")
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise UnsupportedPart("it is TorchScript, whose layers cannot be watched. Give the original module")
        if next(module.parameters(), None) is None:
            raise UnsupportedPart("it has no weights")
        theirs, why_not_ours = cpu_eval_copy(module), None
        if found := _find_vit(theirs):
            try:
                return _converted(theirs, *found, name)
            except GivesNoScores:
                raise
            except UnsupportedPart as error:
                why_not_ours = str(error)
            except AttributeError as error:
                why_not_ours = f"a part of it was taken out or replaced ({error})"
        return open_as_is(module, name, size, why_not_ours)


def _find_vit(model: nn.Module) -> tuple[ModuleType, nn.Module] | None:
    """Returns our converter for the library that made the ViT in `model`, and that ViT."""
    return next(((each, part) for each in _LIBRARIES for part in model.modules() if each.is_plain_vit(part)), None)


def _converted(theirs: nn.Module, library: ModuleType, vit: nn.Module, name: str | None) -> Model:
    pass_down_timm_record(theirs)
    wrappers, source = wrappers_of(vit, theirs), library.describe(vit)
    source = source.with_own_head() if adds_weights(wrappers) else source
    return convert_model(theirs, with_wrappers(source, wrappers), name or library.name_of(vit))
