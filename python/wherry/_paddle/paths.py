"""Paddle's other paths to the same names, and the error for a name that Wherry lacks."""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

# A package, and the modules in which Paddle defines its names. Each has all of the package's here.
_PARTS = {
    "wherry": "tensor tensor.attribute tensor.creation tensor.linalg tensor.logic "
    "tensor.manipulation tensor.math tensor.ops tensor.random tensor.search tensor.stat",
    "wherry.base": "param_attr",
    "wherry.distributed": "collective parallel",
    "wherry.framework": "io",
    "wherry.io": "dataloader dataloader.batch_sampler dataloader.collate dataloader.dataset "
    "dataloader.sampler dataloader.worker reader",
    "wherry.metric": "metrics",
    "wherry.nn": "common conv loss norm rnn layer layer.activation layer.common layer.container "
    "layer.conv layer.distance layer.layers layer.loss layer.norm layer.pooling layer.rnn "
    "layer.transformer",
    "wherry.nn.functional": "activation common conv distance extension input loss norm pooling",
    "wherry.nn.initializer": "assign constant dirac initializer kaiming normal orthogonal "
    "uniform xavier",
    "wherry.optimizer": "adadelta adagrad adam adamax adamw lamb momentum optimizer rmsprop sgd",
}
_HOME = {f"{home}.{part}": home for home, parts in _PARTS.items() for part in parts.split()}
_HOME["wherry.common_ops_import"] = "wherry.base.framework"

# Programs import these, with all that is below them, and often never use them.
_IMPORT_ONLY = ("wherry._C_ops", "wherry._legacy_C_ops", "wherry.distributed.fleet")


def lacks(path: str) -> str:
    """Return the message for a missing name, given as `wherry...`."""
    if path.startswith("wherry.graph."):  # which is no part of Paddle
        return f"Wherry has no {path}; docs/graph.md says what it has, and how to write a layer"
    if path in ("wherry.nn.Module", "wherry.nn.ModuleList", "wherry.nn.ModuleDict"):  # PyTorch's
        return f"Wherry has no {path}; its name here is {path.replace('Module', 'Layer')}"
    return (
        f"Wherry has no paddle{path.removeprefix('wherry')}; "
        "docs/migrating.md says which parts of Paddle it leaves out"
    )


def _is_import_only(path: str) -> bool:
    return any(f"{path}.".startswith(f"{root}.") for root in _IMPORT_ONLY)


class _Refusal(ModuleType):
    """A module, function or class that can be imported, and raises when it is used."""

    def __getattr__(self, name: str) -> _Refusal:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Refusal(f"{self.__name__}.{name}")

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(lacks(self.__name__))

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type(self.__name__, (), {"__init__": self}),)


class _TensorModule(ModuleType):
    """`paddle.tensor` is a function too."""

    def __call__(
        self, data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False
    ) -> Any:
        return self.to_tensor(data, dtype, device, not requires_grad)


def look_up(module: str, name: str) -> Any:
    """Serve as a module's `__getattr__`."""
    path = f"{module}.{name}"
    if path in _HOME or path == "wherry.sparse.nn" or _is_import_only(path):
        return import_module(path)
    home = import_module(_HOME[module]) if module in _HOME else None
    if not name.startswith("__") and home and hasattr(home, name):
        return getattr(home, name)
    raise AttributeError(lacks(path))


def complete(module: ModuleType) -> None:
    """Give a public module, and those of its parts that are real, `look_up`."""
    parts = (f"{module.__name__}.{part}" for part in _PARTS.get(module.__name__, "").split())
    for each in filter(None, (module, *map(sys.modules.get, parts))):
        vars(each).setdefault("__getattr__", partial(look_up, each.__name__))
        vars(each).setdefault("__path__", [])


class _Lacking:
    """An attribute that only raises. A class's `__getattr__` would slow every look-up."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __get__(self, instance: object, owner: type | None = None) -> _Lacking:
        if instance is None:
            return self
        raise AttributeError(lacks(self._path))


def mark_lacking(cls: type, path: str, names: str) -> None:
    """Have each of Paddle's `names` that the class lacks say so."""
    for name in names.split():
        if not hasattr(cls, name):
            setattr(cls, name, _Lacking(f"{path}.{name}"))


class _Finder:
    """An import hook for the paths that have no file."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        known = name in _HOME or _is_import_only(name)
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if _is_import_only(spec.name):
            return _Refusal(spec.name)
        return (_TensorModule if spec.name == "wherry.tensor" else ModuleType)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if not isinstance(module, _Refusal):
            complete(module)
            vars(module)["__all__"] = import_module(_HOME[module.__name__]).__all__


sys.meta_path.append(_Finder())
