"""See how a Vision Transformer reads a picture.

model = vitdemo.load("vit-s16")
explanation = vitdemo.explain(model, "cat.jpg")
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vitdemo.errors import DownloadError, InputError

if TYPE_CHECKING:
    from vitdemo.app.gradio_app import create_app
    from vitdemo.app.viewer import Viewer
    from vitdemo.explaining.anatomy import Anatomy
    from vitdemo.explaining.comparison import compare, sweep
    from vitdemo.explaining.explain import explain
    from vitdemo.explaining.explanation import Explanation
    from vitdemo.explaining.view import View
    from vitdemo.figures.map_grid import plot_grid
    from vitdemo.loading.load import load
    from vitdemo.loading.saved_runs import Run
    from vitdemo.model.loaded import Model
    from vitdemo.pictures.edits import Edits
    from vitdemo.pictures.framing import Preprocessing
    from vitdemo.review.evaluating import evaluate
    from vitdemo.training.finetuning import finetune
    from vitdemo.training.from_scratch import train
    from vitdemo.training.loop import Listener

_PACKAGE = Path(__file__).parent
# The folder of the example photos. A wheel carries it inside the package; a checkout has it beside.
EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "assets/examples"

__all__ = [
    "EXAMPLES", "Anatomy", "DownloadError", "Edits", "Explanation", "InputError", "Listener", "Model", "Preprocessing",
    "Run", "View", "Viewer", "compare", "create_app", "evaluate", "explain", "finetune", "load", "plot_grid", "sweep",
    "train",
]  # fmt: skip

# Imported on first use: torch takes seconds, and `vitdemo --help` should not.
_HOMES = {
    "Anatomy": "explaining.anatomy",
    "Edits": "pictures.edits",
    "Explanation": "explaining.explanation",
    "Listener": "training.loop",
    "Model": "model.loaded",
    "Preprocessing": "pictures.framing",
    "Run": "loading.saved_runs",
    "View": "explaining.view",
    "Viewer": "app.viewer",
    "compare": "explaining.comparison",
    "create_app": "app.gradio_app",
    "evaluate": "review.evaluating",
    "explain": "explaining.explain",
    "finetune": "training.finetuning",
    "load": "loading.load",
    "plot_grid": "figures.map_grid",
    "sweep": "explaining.comparison",
    "train": "training.from_scratch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vitdemo' has no attribute {name!r}")
    return getattr(import_module(f"vitdemo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
