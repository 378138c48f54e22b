"""What Paddle's XPU tests import as `op_test_xpu`: cases that name their function by `op_type`.

Those tests cast numbers below 1 to each dtype, which leaves only zeros of an integer one. So each
check is repeated on varied numbers, with the CPU's answer as the reference.

With WHERRY_TEST_DEVICE=gpu, importing this makes `XPUPlace` name CUDA devices, so that the same
tests run there.
"""

import os

import numpy as np
from numpy.testing import assert_allclose
from operator_case import PROBES, TOLERANCES, OpTest, as_numbers, tensor_of
from utils import dygraph_guard, static_guard

import wherry
from wherry import static

if os.environ.get("WHERRY_TEST_DEVICE", "").startswith("gpu"):
    wherry.XPUPlace = wherry.base.XPUPlace = wherry.base.core.XPUPlace = wherry.CUDAPlace

CPU = wherry.CPUPlace()


def _assert_near(found, wanted, tolerance, what):
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), what
    if found.dtype.kind in "biu" and found.dtype != np.uint16:
        tolerance = 0
    else:
        tolerance = max(tolerance, TOLERANCES.get(found.dtype.name, 0))
    wide = [as_numbers(x).astype(np.result_type(x, float)) for x in (found, wanted)]
    assert_allclose(*wide, tolerance, tolerance, err_msg=what)


class XPUOpTest(OpTest):
    """Subclasses set `op_type`, `inputs`, `outputs` and perhaps `attrs` in `setUp`."""

    @property
    def python_api(self):
        return getattr(wherry, self.op_type)

    def _varied(self) -> dict[str, np.ndarray]:
        """The inputs, with other numbers in the first."""
        arrays = self._arrays()
        name, first = next(iter(arrays.items()))
        numbers = np.random.randint(0, 2 if first.dtype == bool else 100, first.shape)
        with dygraph_guard():
            return {**arrays, name: wherry.to_tensor(numbers, first.dtype, CPU).numpy()}

    def _eager(self, arrays, place) -> list[np.ndarray]:
        with dygraph_guard():
            results = self._call({k: tensor_of(v, place=place) for k, v in arrays.items()})
            self.assertEqual({result.place for result in results}, {place})
            return [result.numpy() for result in results]

    def _static(self, arrays, place) -> list[np.ndarray]:
        program = static.Program()
        with static_guard(), static.program_guard(program, static.Program()):
            outputs = self._call({k: static.data(k, v.shape, v.dtype) for k, v in arrays.items()})
        results = static.Executor(place).run(program, arrays, outputs, return_numpy=False)
        self.assertEqual({result.place for result in results}, {place})
        return [result.numpy() for result in results]

    def check_output_with_place(self, place, atol=1e-5, **_):
        """Eagerly and in a program, the results are on `place` and equal the outputs."""
        varied = self._varied()
        cases = [(self._arrays(), self.outputs.values()), (varied, self._eager(varied, CPU))]
        for arrays, wanted in cases:
            for run in (self._eager, self._static):
                for name, *pair in zip(self.outputs, run(arrays, place), wanted, strict=False):
                    _assert_near(*pair, atol, name)

    def _gradient(self, name, weights, place) -> np.ndarray:
        with dygraph_guard():
            tensors = {k: tensor_of(v, place=place) for k, v in self._arrays().items()}
            if tensors[name].dtype == wherry.bool:  # which has no gradient of its own
                tensors[name] = tensors[name].astype("float32")
            tensors[name].stop_gradient = False
            result = self._call(tensors)[0]
            result.backward(wherry.to_tensor(weights, result.dtype, place))
            self.assertEqual(tensors[name].grad.place, place)
            return tensors[name].grad.numpy()

    def check_grad_with_place(
        self, place, inputs_to_check, output_names, max_relative_error=0.005, **_
    ):
        """The gradient on `place` is the CPU's, and that of central differences.

        The result is weighted by small whole numbers, which integer gradients hold too.
        """
        weights = np.random.randint(1, 4, np.shape(self.outputs[output_names]))
        for name in inputs_to_check:
            found = self._gradient(name, weights, place)
            _assert_near(found, self._gradient(name, weights, CPU), max_relative_error, name)
            positions = np.random.permutation(found.size)[:PROBES]
            slopes = [self._numeric_slope(name, at, weights, 1e-4) for at in positions]
            probed = as_numbers(found).ravel()[positions].astype(np.result_type(found, float))
            assert_allclose(probed, slopes, max_relative_error, 1e-6, err_msg=name)
