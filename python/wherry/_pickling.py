"""The paths that pickles hold, and the form of a tensor in one.

Pickles are stored data, so this module never moves. A new pickle names a class or a function by its
public path, or else as an attribute of this module. An older one names the private module that
defined it then, which `_MOVED` redirects.

`restore` must go on reading every version of a tensor. Version 1 holds only built-in values: a
dense part is its dtype's name, its shape and its contiguous little-endian bytes.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from . import _C
from ._core import dtypes, modes
from ._core.errors import WrongType
from ._core.parameter import Parameter
from ._core.places import HOST, resolve_device
from ._core.tensor import Tensor
from ._core.transfer import DeviceGuard, to_device
from ._paddle import paths
from .autograd import no_grad

# What a pickle can hold that has no public path: its name in this module, and its definition.
_INTERNAL = {
    "BadAddress": "wherry._core.errors:BadAddress",
    "FailedCheck": "wherry._core.errors:FailedCheck",
    "Family": "wherry.device._family:Family",
    "ForwardHooks": "wherry.nn.layer._members:ForwardHooks",
    "HookHandle": "wherry._core.grad_hooks:HookHandle",
    "Group": "wherry.optimizer._groups:Group",
    "OutOfRange": "wherry._core.errors:OutOfRange",
    "Scope": "wherry._paddle.names:Scope",
    "Slot": "wherry.optimizer._groups:Slot",
    "StaticFunction": "wherry.jit._tracing:StaticFunction",
    "TopK": "wherry._ops.search:TopK",
    "WrongLayout": "wherry._core.errors:WrongLayout",
    "WrongType": "wherry._core.errors:WrongType",
    "_Plan": "wherry.distributed._matrix:_Plan",
    "_SpectralNorm": "wherry.nn.utils:_SpectralNorm",
    "_WeightNorm": "wherry.nn.utils:_WeightNorm",
    "sparse_coo_tensor": "wherry.base._eager:sparse_coo_tensor",
}

# The private modules that older pickles name, and the namespaces that have their contents now. A
# row takes effect once its module is gone; until then the module must keep those names.
_MOVED = {
    "wherry._checkpoint": ("wherry",),
    "wherry._creation": ("wherry",),
    "wherry._demo": (),
    "wherry._demo.gcn": ("wherry._cli.demo.released",),
    "wherry._demo.graphs": ("wherry._cli.demo.released",),
    "wherry._dlpack": ("wherry",),
    "wherry._dtype": ("wherry._core.dtypes",),
    "wherry._elementwise": ("wherry",),
    "wherry._errors": (__name__,),
    "wherry._gather": ("wherry",),
    "wherry._in_place": ("wherry.Tensor",),
    "wherry._indexing": ("wherry",),
    "wherry._initializer": ("wherry.nn.initializer",),
    "wherry._inspect": ("wherry",),
    "wherry._mode": ("wherry", "wherry.static"),
    "wherry._moving": ("wherry.Tensor",),
    "wherry._names": (__name__,),
    "wherry._order": ("wherry", __name__),
    "wherry._parameter": ("wherry", "wherry.nn"),
    "wherry._place": ("wherry", "wherry.base.core"),
    "wherry._program": ("wherry.static",),
    "wherry._pylayer": ("wherry.autograd",),
    "wherry._random": ("wherry",),
    "wherry._reduction": ("wherry",),
    "wherry._runtime": ("wherry",),
    "wherry._shape": ("wherry",),
    "wherry._tensor": ("wherry",),
    "wherry._windows": ("wherry",),
    "wherry.base._eager": (__name__,),
    "wherry.device._family": (__name__,),
    "wherry.distributed._collectives": ("wherry.distributed",),
    "wherry.distributed._launch": ("wherry.distributed",),
    "wherry.distributed._matrix": ("wherry.distributed", __name__),
    "wherry.distributed._parallel": ("wherry.distributed",),
    "wherry.distributed._shares": ("wherry.distributed",),
    "wherry.jit._saving": ("wherry.jit",),
    "wherry.jit._tracing": ("wherry.jit", __name__),
    "wherry.nn._clip": ("wherry.nn",),
    "wherry.nn._layer": ("wherry.nn",),
    "wherry.nn._layers": ("wherry.nn",),
    "wherry.nn._tables": ("wherry.nn",),
    "wherry.optimizer._base": ("wherry.optimizer", __name__),
    "wherry.optimizer._groups": (__name__,),
    "wherry.optimizer._rules": ("wherry.optimizer",),
    "wherry.sparse.nn._layers": ("wherry.sparse.nn",),
    "wherry.static._backward": ("wherry.static",),
    "wherry.static._executor": ("wherry.static",),
    "wherry.static._inputs": ("wherry.static",),
    "wherry.static._places": ("wherry.static",),
    "wherry.static._saving": ("wherry.static",),
}


def _resolve(path: str) -> Any:
    from pkgutil import resolve_name  # costly to import, and needed only for pickles

    return resolve_name(path)


def __getattr__(name: str) -> Any:
    if name not in _INTERNAL:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _resolve(_INTERNAL[name])


class _MovedModules:
    """The last import hook. It gives `pickle.load` a stand-in for each module of `_MOVED`."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def look_up(name: str) -> Any:
            for path in () if name.startswith("__") else _MOVED[module.__name__]:
                if hasattr(namespace := _resolve(path), name):
                    return getattr(namespace, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = look_up


sys.meta_path.append(_MovedModules())


def _has_private_path(item: object) -> bool:
    """A module is public if it has `__all__`, and is neither underscored nor a family of `nn`."""
    if not isinstance(item, FunctionType | type):
        return False
    module = item.__module__
    if module == __name__ or not module.startswith("wherry."):
        return False
    family = module.startswith(("wherry.nn.layer.", "wherry.nn.functional."))
    loaded = sys.modules.get(module)
    return family or "._" in module or bool(loaded and "__all__" not in vars(loaded))


def publish(package: str) -> None:
    """Give what a package exports its public path, as `__module__` and `__qualname__`.

    The shortest path wins, and a function's own path before that of the method which it also is.
    """
    modules, classes = [package], []

    def set_path(item: Any, module: str, name: str) -> None:
        if _has_private_path(item):
            item.__module__, item.__qualname__ = module, name
            if isinstance(item, type):
                classes.append(item)

    if package == "wherry":  # one can be made before its package loads
        set_path(Parameter, "wherry.nn", "Parameter")
    for name, path in _INTERNAL.items():
        module, _, attribute = path.partition(":")
        # A traceback shows an exception's path, so it keeps the released one, a row of `_MOVED`.
        shown = "wherry._errors" if module == "wherry._core.errors" else __name__
        set_path(getattr(sys.modules.get(module), attribute, None), shown, name)
    for module in modules:
        paths.complete(sys.modules[module])
        contents = vars(sys.modules[module])
        for name in contents["__all__"]:
            if not isinstance(item := contents.get(name), ModuleType):
                set_path(item, module, name)
            elif item.__name__ == f"{module}.{name}":
                modules.append(item.__name__)
    for cls in classes:
        # These two keep some of their methods in a private base class.
        inherited = vars(cls.__mro__[1]) if cls.__name__ in ("Tensor", "Optimizer") else {}
        for name, member in {**inherited, **vars(cls)}.items():
            function = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            if isinstance(function, FunctionType):
                set_path(function, cls.__module__, f"{cls.__qualname__}.{name}")


_VERSION = 1
_PARTS = {"dense": 1, "coo": 2, "csr": 3}


def _serialize(x: Tensor, protocol: int) -> tuple[str, list[int], object]:
    data = x.numpy().reshape(-1).view(np.uint8).data
    content = pickle.PickleBuffer(data) if protocol >= 5 else data.tobytes()
    return dtypes.NAMES[x.dtype.value], x.shape, content


def reduce(x: Tensor, protocol: int) -> tuple[Any, ...]:
    """Return what `__reduce_ex__` does."""
    if _C.is_symbolic(x):
        raise WrongType(f"pickle: {x!r} belongs to a program, and has no value; fetch it")
    with modes.eager(), no_grad():
        if x.is_dense():
            layout, parts = "dense", [x]
        elif x.is_sparse_coo():
            layout, parts = "coo", [x.indices(), x.values()]
        else:
            layout, parts = "csr", [x.crows(), x.cols(), x.values()]
        serialized = [_serialize(part, protocol) for part in parts]
    fields = type(x), layout, x.shape, serialized, x.place.name, x.stop_gradient
    return restore, (_VERSION, *fields), x.__getstate__() or None


def _deserialize(dtype: str, shape: Sequence[int], content: object) -> Tensor:
    return _C.from_buffer(content, dtypes.as_dtype(dtype), list(shape))


def _assembled(layout: str, shape: list[int], serialized: Sequence[Any]) -> Tensor:
    if _PARTS.get(layout) != len(serialized):
        raise ValueError(f"there is no layout {layout!r} of {len(serialized)} parts")
    parts = [_deserialize(*part) for part in serialized]
    if layout == "coo":
        return _C.sparse_coo_tensor(parts[0], parts[1], shape)
    if layout == "csr":
        return _C.sparse_csr_tensor(parts[0], parts[1], parts[2], shape)
    if parts[0].shape != shape:
        raise ValueError(f"its shape is {shape}, but that of its data is {parts[0].shape}")
    return parts[0]


def restore(version: int, *fields: Any) -> Tensor:
    """Return a pickled tensor, after the checks that any new tensor gets."""
    if version != _VERSION:
        raise ValueError(
            f"unpickle: the tensor has format version {version!r}, and this release reads "
            f"{_VERSION}"
        )
    with modes.eager(), DeviceGuard(HOST):
        try:
            cls, layout, shape, serialized, place, stop_gradient = fields
            if not issubclass(cls, Tensor):
                raise TypeError(f"{cls!r} is not a class of tensors")
            x = _assembled(layout, list(shape), serialized)
        except (TypeError, ValueError, OverflowError, BufferError) as error:
            raise ValueError(f"unpickle: the tensor is damaged: {error}") from None
        x = to_device(x, resolve_device(place, "unpickle"))
        x.stop_gradient = stop_gradient
    return cls._wrap(x)  # type: ignore[no-any-return]
