"""Checks that cuBLAS makes a GPU's dense products, and makes them right. It needs only NumPy."""

import re
import sys

import numpy as np
from numpy.testing import assert_allclose

import wherry
from wherry import _C

# The error that is allowed, relative to the sum of the terms. For 16 bits it is one rounding.
ERRORS = {"float16": 7e-4, "bfloat16": 4.1e-3, "float32": 1e-5, "float64": 1e-13}
SHAPES = [((33, 40), (40, 24)), ((3, 5, 7), (3, 7, 2)), ((2, 20000), (20000, 3))]


def exact(x):
    return x.cpu().astype("float64").numpy()


def check_product(place, dtype, left, right):
    """Return how many calls of cuBLAS the product and its two gradients took."""
    rng = np.random.default_rng(0)
    x, y, g = (
        wherry.to_tensor(rng.random(shape), dtype, place, stop_gradient=False)
        for shape in (left, right, (*left[:-1], right[-1]))
    )
    before = _C.cublas_products()
    out = x @ y
    out.backward(g)
    a, b, c = exact(x), exact(y), exact(g)
    expected = a @ b, c @ b.swapaxes(-1, -2), a.swapaxes(-1, -2) @ c
    for found, wanted in zip((out, x.grad, y.grad), expected, strict=True):
        assert found.dtype == x.dtype
        subnormal = 2.0**-24 if dtype == "float16" else 0
        assert_allclose(exact(found), wanted, ERRORS[dtype], subnormal, err_msg=f"{dtype} {left}")
    return _C.cublas_products() - before


def main(device):
    place = wherry.zeros([], device=device).place
    nvrtc, cublas = _C.cuda_libraries(place.get_device_id())
    has_bfloat16 = int(re.search(r"for \w+_(\d+)", nvrtc)[1]) >= 80
    dtypes = [dtype for dtype in ERRORS if has_bfloat16 or dtype != "bfloat16"]
    for dtype in dtypes:
        for shapes in SHAPES:
            if check_product(place, dtype, *shapes) < 3:
                sys.exit(f"cuBLAS did not serve {dtype} on {place.name}: {cublas}")
    print(f"cuBLAS {cublas} served {', '.join(dtypes)} on {place.name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
