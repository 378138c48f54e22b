"""An optimizer's state as Paddle keeps it.

Wherry's keys are a parameter's position and a name in its state, as in `0.moment1`. Paddle's are
the parameter's name and Paddle's own for the tensor, as in `linear_0.w_0_moment1_0`. Its master
weights are a dict by the parameter's name, and that parameter's other keys use the master's name.
A rule gives the mapping in `paddle_names`.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ..optimizer._groups import Slot, State

# Paddle's name for each tensor of the state. In place of a count of steps, Paddle may keep options
# to the power of the next step: those are a mapping from each power's name to the option's.
Names: TypeAlias = Mapping[str, str | Mapping[str, str]]

SCHEDULE = "LR_Scheduler"
MASTERS = "master_weights"


def _name(slot: Slot) -> str:
    return getattr(slot.parameter, "_paddle_name", "") or slot.parameter.name


def _kinds(names: Names) -> list[str]:
    return [kind for item in names.values() for kind in ([item] if isinstance(item, str) else item)]


def _parse(key: object, names: Names) -> tuple[str, str] | None:
    """Return the parameter's name and the tensor's, if `key` is one of Paddle's for this rule."""
    kinds = "|".join(map(re.escape, _kinds(names)))
    found = re.fullmatch(rf"(?s)(.+?)(?:_fp32_master_\d+)?_({kinds})_\d+", str(key))
    return (found[1], found[2]) if found and kinds else None


def label(slot: Slot, names: Names) -> None:
    """Attach Paddle's keys to the state's tensors, for `save`, which never sees the optimizer.

    If `names` lacks a part of the state, all of it keeps Wherry's keys.
    """
    name, state = _name(slot), slot.state or {}
    if not state.keys() <= names.keys():
        return
    if slot.master is not None:
        vars(slot.master)["_master_of"] = name
        name = slot.master.name = f"{name}_fp32_master_0"
    dtype = "float64" if slot.parameter.dtype.name in ("FLOAT64", "COMPLEX128") else "float32"
    for own, tensor in state.items():
        if isinstance(theirs := names[own], str):
            bases: dict[str, float | None] = {f"{name}_{theirs}_0": None}
        else:
            bases = {f"{name}_{kind}_0": float(slot.options[key]) for kind, key in theirs.items()}
        vars(tensor)["_paddle_keys"] = own, bases, dtype


def _is_key_for(key: object, name: str) -> bool:
    return isinstance(key, str) and bool(re.fullmatch(rf"\d+\.{re.escape(name)}", key))


def as_paddle_entries(key: object, x: Any) -> dict[str, Any] | None:
    """Return Paddle's items for one item of a dict, if that is part of an optimizer's state."""
    own, bases, dtype = getattr(x, "_paddle_keys", ("", None, None))
    if bases is None or not _is_key_for(key, own):
        return None
    return {
        name: x if base is None else np.array([base ** (max(int(x), 0) + 1)], dtype)
        for name, base in bases.items()
    }


def master_owner(key: object, x: Any) -> str | None:
    """Return the parameter's name, if an item of a dict holds its master weights."""
    return getattr(x, "_master_of", None) if _is_key_for(key, "master") else None


def is_from_paddle(state: Mapping[str, Any], names: Names) -> bool:
    return MASTERS in state or any(_parse(key, names) for key in state)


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
    """Match the `given` names to positions. Paddle omits parameters that never had a gradient."""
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


def _steps(name: str, entry: Mapping[str, Any], powers: Mapping[str, str], slot: Slot) -> int:
    """Recover the count from the power of the largest base, which is the last to underflow."""
    base, kind = max((float(slot.options[key]), kind) for kind, key in powers.items())
    power = np.asarray(entry[kind], "float64")
    if power.size != 1 or not 0 <= power.item() < 1:
        raise ValueError(f"set_state_dict: {name}_{kind} must be one number in [0, 1), not {power}")
    if base == 0:
        return 0
    return max(round(math.log(max(power.item(), 1e-300)) / math.log(base)) - 1, 0)


def from_paddle(
    state: Mapping[str, Any], slots: list[Slot], names: Names, initial: Callable[[Slot], State]
) -> dict[str, Any]:
    """Return Paddle's state under Wherry's keys. A parameter that it omits gets `initial`."""
    masters = state.get(MASTERS, {})
    if not isinstance(masters, Mapping):
        raise ValueError(f"set_state_dict: {MASTERS} must be a dict, not {type(masters).__name__}")
    tensors = {key: value for key, value in state.items() if key != MASTERS}
    if not any(slot.state or slot.master is not None for slot in slots):
        return tensors
    entries: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in tensors.items():
        name, kind = _parse(key, names) or ("", "")
        if not name or kind in entries[name]:
            raise ValueError(f"set_state_dict: the optimizer has no use for {key!r}")
        entries[name][kind] = value
    owners = _owners(list(dict.fromkeys([*entries, *masters])), slots)
    converted = {f"{i}.master": masters[name] for i, name in owners.items() if name in masters}
    for i, slot in enumerate(slots):
        entry = entries[owners[i]] if i in owners else {}
        if not entry:
            converted |= {f"{i}.{own}": x for own, x in initial(slot).items()}
            continue
        used = {own: names[own] for own in slot.state or () if own in names}
        if missing := [f"{owners[i]}_{kind}" for kind in _kinds(used) if kind not in entry]:
            raise ValueError(f"set_state_dict: the state lacks {missing}")
        if extra := [f"{owners[i]}_{kind}" for kind in entry if kind not in _kinds(used)]:
            raise ValueError(f"set_state_dict: the optimizer has no use for {extra}")
        for own, item in used.items():
            converted[f"{i}.{own}"] = (
                entry[item] if isinstance(item, str) else _steps(owners[i], entry, item, slot)
            )
    return converted
