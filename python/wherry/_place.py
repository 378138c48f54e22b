"""Places: the objects that name devices."""

from __future__ import annotations

from typing import TypeAlias


class Place:
    """A device."""

    name = ""

    def is_cpu_place(self) -> bool:
        return self.name == "cpu"

    def is_gpu_place(self) -> bool:
        return self.name.startswith("gpu")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Place({self.name})"


class CPUPlace(Place):
    """The CPU."""

    name = "cpu"


PlaceLike: TypeAlias = Place | str


def as_place(place: PlaceLike | None, operation: str) -> Place:
    """Return the place that `place` names, which must exist; None is the current one."""
    name = place.name if isinstance(place, Place) else place
    if name is None or (isinstance(name, str) and name.lower() == "cpu"):
        return CPUPlace()
    raise ValueError(f"{operation}: the device must be 'cpu', not {place!r}")
