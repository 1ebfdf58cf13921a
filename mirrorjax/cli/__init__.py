"""The command line: arguments in, exit code out. JAX is imported only once a command needs it."""

import contextlib
import os
import warnings

from mirrorjax._files import cache_folder
from mirrorjax.cli._commands import app

__all__ = ["app", "main"]


def main() -> None:
    """The entry point of `mirrorjax`."""
    _keep_compiled_programs()
    app(prog_name="mirrorjax")


def _keep_compiled_programs() -> None:
    """Turn on JAX's own cache, which reads these variables when it is imported."""
    with contextlib.suppress(OSError, RuntimeError):  # without a home to write in, go without
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache_folder())
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # An entry that a kill cut short is only compiled again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
