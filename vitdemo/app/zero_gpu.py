"""Lets the app start on a Hugging Face Space with ZeroGPU hardware, where vitdemo computes on the CPU."""

from vitdemo.model.hardware import is_zero_gpu


def register_gpu_function() -> None:
    """Registers a `spaces.GPU` function, without which such a Space refuses to start. It is never called."""
    if is_zero_gpu():
        import spaces  # The platform installs this package.

        spaces.GPU(_never_called)


def _never_called() -> None:
    pass
