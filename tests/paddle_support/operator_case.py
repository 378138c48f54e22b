"""`OpTest`: a test case that states an operator's inputs, attributes and outputs as arrays.

Wherry has no operators by name, so the case is run through its `python_api`. The inputs are its
first arguments, in order. An attribute goes to the parameter of its name, or else to the next one
that is free.
"""

import inspect
import unittest

import numpy as np
from numpy.testing import assert_allclose
from utils import dygraph_guard

import wherry

# Attributes that choose among Paddle's kernels, and mean nothing to the function.
IGNORED = {"use_mkldnn", "use_onednn", "use_cudnn"}
TOLERANCES = {"float16": 1e-3, "uint16": 1e-2}
PROBES = 24


def as_numbers(array) -> np.ndarray:
    array = np.asarray(array)
    return (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array


def tensor_of(array: np.ndarray, **options) -> wherry.Tensor:
    """The dtype is named, since in Paddle's tests uint16 always holds the bits of bfloat16."""
    return wherry.to_tensor(array, array.dtype, **options)


def _is_list(entry) -> bool:
    """Several tensors in one slot are given as a list of (name, array)."""
    return isinstance(entry, list) and all(isinstance(item, tuple) for item in entry)


class OpTest(unittest.TestCase):
    """Subclasses set `python_api`, `inputs`, `outputs` and perhaps `attrs` in `setUp`."""

    @classmethod
    def setUpClass(cls):
        np.random.seed(123)

    def _arrays(self) -> dict[str, np.ndarray]:
        slots = [e if _is_list(e) else [(name, e)] for name, e in self.inputs.items()]
        return {name: np.asarray(array) for slot in slots for name, array in slot}

    def _call(self, tensors) -> list:
        arguments = [
            [tensors[name] for name, _ in entry] if _is_list(entry) else tensors[slot]
            for slot, entry in self.inputs.items()
        ]
        free = list(inspect.signature(self.python_api).parameters)[len(arguments) :]
        attrs = {k: v for k, v in getattr(self, "attrs", {}).items() if k not in IGNORED}
        keywords = {name: value for name, value in attrs.items() if name in free}
        others = [value for name, value in attrs.items() if name not in free]
        free = [name for name in free if name not in keywords and name != "name"]
        keywords.update(zip(free, others, strict=False))
        results = self.python_api(*arguments, **keywords)
        return list(results) if isinstance(results, list | tuple) else [results]

    def check_output(self, atol=1e-5, rtol=1e-5, no_check_set=(), **_):
        """The results equal the outputs, in order. Outputs past the last result are internal."""
        with dygraph_guard():
            results = self._call({k: tensor_of(v) for k, v in self._arrays().items()})
            for result, (name, wanted) in zip(results, self.outputs.items(), strict=False):
                if name in (no_check_set or ()):
                    continue
                found = result.numpy()
                loose = TOLERANCES.get(found.dtype.name, 0)
                self.assertEqual(found.shape, np.shape(wanted), name)
                assert_allclose(
                    as_numbers(found), as_numbers(wanted), max(rtol, loose), max(atol, loose)
                )

    def _numeric_slope(self, name, position, weights, delta) -> complex:
        """Of the weighted result, in one element of one input, on the CPU in double precision."""
        arrays = {k: as_numbers(v) for k, v in self._arrays().items()}
        wide = {
            k: v.astype(np.promote_types(v.dtype, "f8")) if k == name or v.dtype.kind in "fc" else v
            for k, v in arrays.items()
        }

        def loss(step):
            moved = wide[name].copy()
            moved.flat[position] += step
            with wherry.base.dygraph.guard("cpu"):
                tensors = {k: wherry.to_tensor(v) for k, v in {**wide, name: moved}.items()}
                return (self._call(tensors)[0].numpy() * np.conj(weights)).real.sum()

        directions = (1, 1j) if wide[name].dtype.kind == "c" else (1,)
        return sum(d * (loss(d * delta) - loss(-d * delta)) / (2 * delta) for d in directions)

    def check_grad(
        self,
        inputs_to_check,
        output_names,
        max_relative_error=0.005,
        user_defined_grads=None,
        user_defined_grad_outputs=None,
        **_,
    ):
        """The gradient of the first result's mean is the given one, or that of differences."""
        with dygraph_guard():
            tensors = {
                name: tensor_of(array, stop_gradient=name not in inputs_to_check)
                for name, array in self._arrays().items()
            }
            result = self._call(tensors)[0]
            weights = np.full(result.shape, 1 / max(result.size, 1))
            if user_defined_grad_outputs is not None:
                weights = as_numbers(user_defined_grad_outputs[0])
            result.backward(wherry.to_tensor(weights, result.dtype))
            for i, name in enumerate(inputs_to_check):
                grad = tensors[name].grad.numpy()
                error = max(max_relative_error, 4 * TOLERANCES.get(grad.dtype.name, 0))
                found = as_numbers(grad).ravel()
                if user_defined_grads is None:
                    positions = np.random.permutation(found.size)[:PROBES]
                    wanted = [self._numeric_slope(name, at, weights, 1e-6) for at in positions]
                    found = found[positions]
                else:
                    wanted = as_numbers(user_defined_grads[i]).ravel()
                floor = error * np.abs(wanted).max(initial=0) + 1e-7
                assert_allclose(found, wanted, error, floor, err_msg=name)

    def check_output_with_place(self, place, *args, **kwargs):
        with wherry.base.dygraph.guard(place):
            self.check_output(*args, **kwargs)

    def check_grad_with_place(self, place, *args, **kwargs):
        with wherry.base.dygraph.guard(place):
            self.check_grad(*args, **kwargs)
