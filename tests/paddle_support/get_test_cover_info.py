"""What Paddle's XPU tests import to get a copy of each test class for each dtype."""

import unittest

import numpy as np

import wherry

# Every real dtype: the tests make their inputs by casting real numbers.
TYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
]  # fmt: skip


class XPUOpTestWrapper:
    """Holds an operator's test classes, out of unittest's sight until they have a dtype."""


def get_xpu_op_support_types(op_name: str) -> list[str]:
    """The dtypes to test. An unknown operator is an error, since no dtypes would mean no tests."""
    if not callable(getattr(wherry, op_name, None)):
        raise ValueError(f"get_xpu_op_support_types: Wherry has no function {op_name!r}")
    return list(TYPES)


def create_test_class(namespace: dict[str, object], wrapper: type, dtype: str) -> None:
    """Add to `namespace` a subclass, NAME_DTYPE, of each test class in `wrapper`."""
    attributes = {
        "in_type": np.dtype("uint16" if dtype == "bfloat16" else dtype).type,
        "in_type_str": dtype,
        "__module__": namespace["__name__"],
    }
    for name, case in vars(wrapper).items():
        if isinstance(case, type) and issubclass(case, unittest.TestCase):
            namespace[f"{name}_{dtype}"] = type(f"{name}_{dtype}", (case,), attributes)
