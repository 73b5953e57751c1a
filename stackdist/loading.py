"""Importing the numerical libraries into a process that is ours. It is most of a small job."""

import gc
from importlib import import_module


def load_for_good(*modules: str) -> None:
    """All that they make lasts as long as the process, so the garbage collector need never look."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
