"""An optimizer's parameters, in groups that have settings of their own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._core.tensor import Tensor

State: TypeAlias = dict[str, Tensor]
Options: TypeAlias = Mapping[str, Any]


@dataclass(eq=False)
class Slot:
    """One parameter, with its group's options, its state and its master weights."""

    parameter: Tensor
    options: Options
    state: State | None = None  # made on first use
    master: Tensor | None = None
    loaded_at: tuple[int, int] | None = None  # the parameter's version when `master` was loaded
    entries: Tensor | None = None  # a sparse parameter's pattern, as of the last use of `state`
    # After a deep copy: the parameter's new name, and the one that the optimizer knew.
    renamed: tuple[str, str] | None = None

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        if isinstance(old := fields["state"], list):  # release 0.1.0: Adam's, or empty
            self.state = dict(zip(("moment1", "moment2", "steps"), old, strict=False)) or None

    @property
    def name(self) -> str:
        name = self.parameter.name
        return self.renamed[1] if self.renamed and self.renamed[0] == name else name


class Group(dict[str, Any]):
    """A group's "params" and settings. A missing setting falls back to the optimizer's."""

    def __init__(self, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        super().__init__(given)
        self._defaults = defaults
        if "params" in given:
            self["params"] = _listed(given["params"])

    def __missing__(self, key: str) -> Any:
        return self._defaults[key]


def _listed(params: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [params] if isinstance(params, Tensor) else list(params)


def members(
    operation: str, groups: list[Any], defaults: Mapping[str, Any]
) -> Iterator[tuple[list[Tensor], Mapping[str, Any]]]:
    """Yield the parameters of each item of `groups`, a tensor or a group, and their settings."""
    for item in groups:
        if isinstance(item, Tensor) or not isinstance(item, Mapping):
            yield [item], defaults
            continue
        options = {**defaults, **item}
        if "params" not in item:
            raise ValueError(f"{operation}: a group needs the key 'params', but has {list(item)}")
        if len(options) > len(defaults) + 1:
            unknown = sorted(item.keys() - defaults.keys() - {"params"})
            raise ValueError(
                f"{operation}: a group has the unknown keys {unknown}; it may have {list(defaults)}"
            )
        params = options.pop("params")
        if type(params) is not list:  # a generator can be read only once
            params = item["params"] = _listed(params)  # type: ignore[index]
        yield params, options


def snapshot(groups: list[Any]) -> list[Any] | None:
    """Return a copy to compare `groups` with later, or None if one is a mapping but no dict."""
    if not all(isinstance(item, Tensor | dict) for item in groups):
        return None
    return [
        item if isinstance(item, Tensor) else {**item, "params": list(item["params"])}
        for item in groups
    ]


class Setting:
    """An optimizer's attribute that reads and writes the default of a group's setting."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, optimizer: Any, owner: type | None = None) -> Any:
        return self if optimizer is None else optimizer._defaults[self._key]

    def __set__(self, optimizer: Any, value: Any) -> None:
        optimizer._defaults[self._key] = value


class Fixed:
    """An attribute for an option that shapes the state, and so cannot be changed later."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, optimizer: Any, owner: type | None = None) -> bool:
        return optimizer is not None and vars(optimizer).get(self._name, False)

    def __set__(self, optimizer: Any, value: Any) -> None:
        if bool(value) != self.__get__(optimizer):
            raise NotImplementedError(
                f"{type(optimizer).__name__}: {self._name} cannot be changed to {value!r}; make a "
                "new optimizer"
            )
