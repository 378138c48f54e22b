"""An optimizer's state as Paddle keeps it.

Wherry keys the state by a parameter's position and counts steps. Paddle keys it by the parameter's
name, and keeps each beta to the power of the next step. Its master weights are a dict by
that name, and the other state of such a parameter goes by the master's name.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._groups import Slot

_POWERS = ("beta1_pow_acc", "beta2_pow_acc")
_KINDS = ("moment1", "moment2", *_POWERS)
_KEY = rf"(?s)(.+?)(?:_fp32_master_\d+)?_({'|'.join(_KINDS)})_\d+"
SCHEDULE = "LR_Scheduler"
MASTERS = "master_weights"


def _name(slot: Slot) -> str:
    return getattr(slot.parameter, "_paddle_name", "") or slot.parameter.name


def _betas(slot: Slot) -> tuple[float, float]:
    return float(slot.options["beta1"]), float(slot.options["beta2"])


def label(slot: Slot) -> None:
    """Leave on the state's tensors what `as_paddle_entries` needs, wherever they are taken."""
    name = _name(slot)
    if slot.master is not None:
        vars(slot.master)["_master_of"] = name
        name = slot.master.name = f"{name}_fp32_master_0"
    if len(slot.state) == 3 and {"beta1", "beta2"} <= slot.options.keys():
        dtype = "float64" if slot.state[0].dtype.name in ("FLOAT64", "COMPLEX128") else "float32"
        for tensor in slot.state:
            vars(tensor)["_paddle_owner"] = name, _betas(slot), dtype


def as_paddle_entries(key: object, x: Any) -> dict[str, Any] | None:
    """Return what stands in Paddle for one item of a dict, if it is of an optimizer's state."""
    found = isinstance(key, str) and re.fullmatch(r"\d+\.(moment1|moment2|steps)", key)
    if not found or not hasattr(x, "_paddle_owner"):
        return None
    name, betas, dtype = x._paddle_owner
    if found[1] != "steps":
        return {f"{name}_{found[1]}_0": x}
    return {
        f"{name}_{kind}_0": np.array([beta ** (max(int(x), 0) + 1)], dtype)
        for kind, beta in zip(_POWERS, betas, strict=True)
    }


def master_owner(key: object, x: Any) -> str | None:
    """Return the name under which Paddle has an item of a dict, if it is a master's."""
    found = isinstance(key, str) and re.fullmatch(r"\d+\.master", key)
    return getattr(x, "_master_of", None) if found else None


def is_from_paddle(state: Mapping[str, Any]) -> bool:
    return MASTERS in state or any(
        isinstance(key, str) and re.fullmatch(_KEY, key) for key in state
    )


def _renumbered(names: Iterable[str]) -> list[str]:
    """Number the layers of each class from 0, as a process that had made no others would."""
    parsed = [(name, re.fullmatch(r"(.+)_(\d+)(\.[wb]_\d+)", name)) for name in names]
    numbers: dict[str, set[int]] = defaultdict(set)
    for _, found in parsed:
        if found:
            numbers[found[1]].add(int(found[2]))
    ranks = {kind: {n: i for i, n in enumerate(sorted(used))} for kind, used in numbers.items()}
    return [f"{m[1]}_{ranks[m[1]][int(m[2])]}{m[3]}" if m else name for name, m in parsed]


def _owners(given: list[str], slots: list[Slot]) -> dict[int, str]:
    """Return the name that the state has for each position. Some have never had a gradient."""
    own = [_name(slot) for slot in slots]
    theirs = dict(zip(_renumbered(given), given, strict=True))
    trained = [i for i, slot in enumerate(slots) if not slot.parameter.stop_gradient]
    candidates = [trained, range(len(slots))]
    if not any(slot.state for slot in slots):  # only the 16-bit parameters have any state
        narrow = [i for i, slot in enumerate(slots) if slot.master is not None]
        candidates = [[i for i in some if i in narrow] for some in candidates]
    readings = []
    if all(own.count(name) == 1 for name in given):
        readings.append({own.index(name): name for name in given})
    for positions in candidates:
        names = _renumbered(own[i] for i in positions)
        if sorted(names) == sorted(theirs):
            readings.append({i: theirs[name] for i, name in zip(positions, names, strict=True)})
    if not readings or any(reading != readings[0] for reading in readings):
        raise ValueError(
            f"set_state_dict: the state is for the parameters {given}, and Paddle would call those "
            f"that this optimizer trains {[own[i] for i in trained]}"
        )
    return readings[0]


def _steps(name: str, entry: Mapping[str, Any], slot: Slot) -> int:
    """The larger beta fades last, so its power tells the count for as long as that matters."""
    beta, kind = max(zip(_betas(slot), _POWERS, strict=True))
    power = np.asarray(entry[kind], "float64")
    if power.size != 1 or not 0 <= power.item() < 1:
        raise ValueError(f"set_state_dict: {name}_{kind} must be one number in [0, 1), not {power}")
    if beta == 0:
        return 0
    return max(round(math.log(max(power.item(), 1e-300)) / math.log(beta)) - 1, 0)


def from_paddle(state: Mapping[str, Any], slots: list[Slot]) -> dict[str, Any]:
    """Return Paddle's state under Wherry's keys."""
    masters = state.get(MASTERS, {})
    if not isinstance(masters, Mapping):
        raise ValueError(f"set_state_dict: {MASTERS} must be a dict, not {type(masters).__name__}")
    if not any(slot.state or slot.master is not None for slot in slots):
        return {key: value for key, value in state.items() if key != MASTERS}
    has_moments = any(slot.state for slot in slots)
    entries: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in state.items():
        if key == MASTERS:
            continue
        found = re.fullmatch(_KEY, str(key))
        if not found or not has_moments or found[2] in entries[found[1]]:
            raise ValueError(f"set_state_dict: the optimizer has no use for {key!r}")
        entries[found[1]][found[2]] = value
    for name, entry in entries.items():
        if missing := [f"{name}_{kind}" for kind in _KINDS if kind not in entry]:
            raise ValueError(f"set_state_dict: the state lacks {missing}")
    owners = _owners(list(dict.fromkeys([*entries, *masters])), slots)
    converted = {f"{i}.master": masters[name] for i, name in owners.items() if name in masters}
    for i, slot in enumerate(slots if has_moments else ()):
        x = slot.parameter.values() if slot.parameter.is_sparse() else slot.parameter
        entry = entries[owners[i]] if i in owners else {}
        for kind in ("moment1", "moment2"):
            converted[f"{i}.{kind}"] = entry[kind] if entry else np.zeros(x.shape, "float32")
        converted[f"{i}.steps"] = _steps(owners[i], entry, slot) if entry else 0
    return converted
