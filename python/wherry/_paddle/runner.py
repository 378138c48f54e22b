"""Running a Paddle script with `paddle` resolved to Wherry."""

import importlib
import importlib.abc
import importlib.machinery
import os
import runpy
import sys
from types import ModuleType

from ..version import full_version
from .paths import lacks


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes each `paddle...` module the very `wherry...` module, never a second copy."""

    def find_spec(
        self, fullname: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        root, dot, rest = fullname.partition(".")
        if root != "paddle":
            return None
        try:
            module = importlib.import_module(f"wherry{dot}{rest}")
        except ModuleNotFoundError:
            raise ModuleNotFoundError(lacks(f"wherry{dot}{rest}"), name=fullname) from None
        return importlib.machinery.ModuleSpec(fullname, self, loader_state=module)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state


def run(script: str, arguments: list[str]) -> None:
    """Run `script` as `python script arguments...` would.

    Scripts choose their calls by `paddle.__version__`, so that becomes Paddle's number.
    """
    vars(sys.modules["wherry"])["__version__"] = full_version
    sys.meta_path.insert(0, _Alias())
    sys.argv = [script, *arguments]
    sys.path[: 0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.abspath(script))]
    runpy.run_path(script, run_name="__main__")
