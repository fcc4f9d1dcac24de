"""Lets the app start on a Hugging Face Space with ZeroGPU hardware, where vitdemo computes on the CPU."""

from vitdemo.model.hardware import is_zero_gpu


def register_gpu_function() -> None:
    """Such a Space refuses to start unless the program has a `spaces.GPU` function. Ours is never called."""
    if is_zero_gpu():
        import spaces  # the platform installs it

        spaces.GPU(_never_called)


def _never_called() -> None:
    pass
