"""Paddle's flags. They tune its allocators, kernels and logs, and Wherry has none of those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_flags: dict[str, Any] = {}


def set_flags(flags: Mapping[str, Any]) -> None:
    """Remember the flags, which change nothing. One that asks for a check is refused."""
    for name, value in flags.items():
        if value and name.startswith("FLAGS_check_nan_inf"):
            raise NotImplementedError(f"set_flags: {name} cannot be {value!r}; use isfinite()")
    _flags.update(flags)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """Return the values that `set_flags` was given."""
    names = [flags] if isinstance(flags, str) else flags
    if unset := [name for name in names if name not in _flags]:
        raise ValueError(f"get_flags: {unset} were never set, and Wherry has no defaults for them")
    return {name: _flags[name] for name in names}
