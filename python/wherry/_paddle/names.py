"""The names that Paddle gives parameters, such as `linear_0.w_0`."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict

_counts: dict[str, itertools.count[int]] = defaultdict(itertools.count)


def numbered(stem: str) -> str:
    """Return `stem` with the count of its earlier uses in this process."""
    return f"{stem}_{next(_counts[stem])}"


@functools.cache
def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


class Scope:
    """One layer's name, and the counts of its weights and biases."""

    def __init__(self, stem: str) -> None:
        self._name = numbered(stem)
        self._made = {"w": 0, "b": 0}

    @staticmethod
    @functools.cache
    def named(name: str) -> Scope:
        """Return the one scope that is called `name` itself."""
        scope = Scope.__new__(Scope)
        scope._name, scope._made = name, {"w": 0, "b": 0}
        return scope

    def next_name(self, is_bias: bool) -> str:
        kind = "b" if is_bias else "w"
        self._made[kind] += 1
        return f"{self._name}.{kind}_{self._made[kind] - 1}"
