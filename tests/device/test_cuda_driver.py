"""The CUDA host code and the kernels' CUDA text, on a double of the driver that runs them."""

import ctypes
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import cublas_check
import numpy as np
import pytest
from doubles import attempt, cuda, isolated
from numpy.testing import assert_allclose, assert_array_equal

import wherry

pytestmark = pytest.mark.driver

MEGABYTE = 1 << 20
OUT_OF_MEMORY, LAUNCH_OUT_OF_RESOURCES = 2, 701
ALLOC_FAILED, EXECUTION_FAILED = 3, 13
rng = np.random.default_rng(0)


def driver():
    return ctypes.CDLL("libcuda.so.1")


def calls(function):
    return driver().calls_of(function.encode())


def fail_next(function, code):
    driver().fail_next(function.encode(), code)


def normal(*shape, dtype="float32"):
    real, imaginary = rng.standard_normal((2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def on_gpu(array, place="gpu:0", **options):
    return wherry.to_tensor(array, place=place, **options)


def check(tensor, expected, place="gpu:0"):
    assert tensor.place.name == place and tuple(tensor.shape) == np.shape(expected)
    tolerance = 1e-12 if np.asarray(expected).dtype in (np.float64, np.complex128) else 2e-4
    assert_allclose(tensor.numpy(), expected, rtol=tolerance, atol=tolerance)


def check_usable():
    x = normal(100)
    check(on_gpu(x) * 2, x * 2)


@isolated(cuda)
def test_elementwise_work():
    for rows in (5, 700):  # the general kernel, and specialised ones
        x, y = normal(rows, 50), normal(50)
        check(wherry.tanh(on_gpu(x).T * on_gpu(y)[:, None]), np.tanh(x.T * y[:, None]))
    check(on_gpu(y).erf(), np.vectorize(math.erf)(y).astype(y.dtype))
    check(on_gpu(x)[3:9].clone(), x[3:9])
    assert_array_equal(on_gpu(y).astype("float16").numpy(), y.astype("float16"))
    assert (on_gpu([7, -7]) // on_gpu([2, 2])).tolist() == [3, -4]
    with pytest.raises(ValueError, match="holds 0"):
        on_gpu([7, -7]) // on_gpu([2, 0])
    assert calls("cuLaunchKernel") >= 7


@isolated(cuda)
def test_reductions_and_sorting():
    x = normal(3, 3000, 2)
    for axis in (0, 1, 2, None):
        check(on_gpu(x).sum(axis), x.sum(axis))
    check(on_gpu(x).argmax(1), x.argmax(1))
    check(on_gpu(x).cumsum(1), x.cumsum(1))
    check(on_gpu(x[0, :, 0]).argsort(), x[0, :, 0].argsort(kind="stable"))


@isolated(cuda)
def test_gathers_and_scatters():
    index = rng.permutation(np.r_[rng.integers(0, 20, 100), np.full(400, 7)])
    for width in (3, 8):
        x, updates = normal(20, width), normal(len(index), width)
        expected = x.copy()
        np.add.at(expected, index, updates)
        check(wherry.index_add(on_gpu(x), on_gpu(index), 0, on_gpu(updates)), expected)
        check(wherry.gather(on_gpu(x), on_gpu(index)), x[index])

    along, updates = rng.integers(0, 8, (20, 6)), normal(20, 6)
    expected = x.copy()
    np.add.at(expected, (np.arange(20)[:, None], along), updates)
    found = wherry.put_along_axis(
        on_gpu(x), on_gpu(along), on_gpu(updates), 1, "add", broadcast=False
    )
    check(found, expected)
    with pytest.raises(IndexError):
        wherry.gather(on_gpu(x), on_gpu([0, 20]))


def graph():
    """A CSR matrix with an empty row and a hub, in SciPy and on the GPU, and its values there."""
    from scipy.sparse import csr_array

    stored = rng.random((30, 900)) < 0.02
    stored[3], stored[11] = False, True
    a = csr_array(normal(30, 900) * stored)
    values = on_gpu(a.data, stop_gradient=False)
    tensor = wherry.sparse.sparse_csr_tensor(a.indptr, a.indices, values, a.shape, place="gpu:0")
    return a, tensor, values


@isolated(cuda)
def test_spmm_and_its_gradients():
    for width in (3, 8, 132):
        a, tensor, values = graph()
        x, g = normal(900, width), normal(30, width)
        dense = on_gpu(x, stop_gradient=False)

        out = wherry.sparse.matmul(tensor, dense)
        out.backward(on_gpu(g))

        check(out, a @ x)
        check(dense.grad, a.T @ g)
        check(values.grad, (g @ x.T)[a.nonzero()])


@isolated(cuda)
def test_sddmm_and_its_gradients():
    for width in (5, 16):
        g, mask, _ = graph()
        x, y = normal(30, width), normal(width, 900)
        left, right = on_gpu(x, stop_gradient=False), on_gpu(y, stop_gradient=False)

        out = wherry.sparse.masked_matmul(left, right, mask.detach()).values()
        out.backward(on_gpu(g.data))

        check(out, (x @ y)[g.nonzero()])
        check(left.grad, g @ y.T)
        check(right.grad, (g.T @ x).T)


def layouts(rows, columns, dtype):
    """Yield matrices of one shape in different layouts, each in NumPy and on the GPU."""
    views = [
        ((rows, columns), lambda m: m),
        ((columns, rows), lambda m: m.T),
        ((rows + 1, columns + 3), lambda m: m[1:, 2:-1]),
        ((rows, 2 * columns), lambda m: m[:, ::2]),
        ((3, rows, columns), lambda m: m),
        ((2, 1, columns, rows), lambda m: m.transpose([0, 1, 3, 2])),
    ]
    for shape, view in views:
        matrix = normal(*shape, dtype=dtype)
        yield view(matrix), view(on_gpu(matrix))


def check_products(m, k, n, dtype="float32"):
    """Return the number of products."""
    pairs = [(x, y) for x in layouts(m, k, dtype) for y in layouts(k, n, dtype)]
    for (x, left), (y, right) in pairs:
        check(left @ right, x @ y)
    return len(pairs)


@isolated(cuda)
def test_dense_products_go_to_cublas():
    sizes = [(5, 7, 3), (1, 4, 6), (6, 1, 4), (4, 6, 1), (1, 1, 1)]
    count = sum(check_products(*size) for size in sizes)
    count += sum(check_products(2, 3, 4, t) for t in ("float64", "complex64", "complex128"))
    assert (calls("cublasCreate_v2"), calls("cublasGemm")) == (1, count)
    check(on_gpu(normal(2, 0)) @ on_gpu(normal(0, 3)), np.zeros((2, 3)))


@isolated(cuda)
def test_a_deep_product_goes_to_cublas_in_pieces():
    count = check_products(2, 2049, 3) + check_products(1, 2049, 1)
    assert calls("cublasGemm") >= 2 * count


def check_narrow_layouts(dtype):
    """Small integers, whose products are exact."""
    x, y = rng.integers(-3, 4, (2, 3, 4, 5)), rng.integers(-3, 4, (3, 6, 10))
    left, right = on_gpu(x, dtype=dtype), on_gpu(y, dtype=dtype)
    for product in (
        lambda a, b: a @ b[:, 1:, 1:],
        lambda a, b: a[0, 0, 1] @ b[0, :, ::2].T,
        lambda a, b: a[..., :0] @ b[:, :0],
    ):
        assert product(left, right).dtype == left.dtype
        assert_array_equal(cublas_check.exact(product(left, right)), product(x, y))


@isolated(cuda)
def test_16_bit_products_go_to_cublas_as_they_are():
    for dtype in ("float16", "bfloat16"):
        x, weight = (
            on_gpu(normal(*s), dtype=dtype, stop_gradient=False) for s in [(2, 5, 7), (7, 3)]
        )
        g = on_gpu(normal(2, 5, 3), dtype=dtype)
        launches, products = calls("cuLaunchKernel"), calls("cublasGemm of 16 bits")
        wherry.grad(wherry.nn.functional.linear(x, weight), [x, weight], g)
        assert calls("cuLaunchKernel") == launches
        assert calls("cublasGemm of 16 bits") == products + 3
        check_narrow_layouts(dtype)
    cublas_check.main("gpu:0")


@isolated(cuda)
def test_a_deep_16_bit_product_is_rounded_once():
    """The first piece's sum, 8,192 times 16, is beyond float16."""
    x = np.r_[np.full(8192, 16), np.full(8192, -16), 3][None]
    for shape in [(1, -1), (1, 1, -1)]:
        left = on_gpu(x.reshape(shape).repeat(2, 0), dtype="float16")
        right = on_gpu(np.ones((*left.shape[:-2], x.size, 1)), dtype="float16")
        assert (left @ right).flatten().tolist() == [3, 3]
    assert calls("cublasGemm") == calls("cublasGemm of 16 bits") == 2 + 3


@isolated(cuda, DOUBLE_ARCHITECTURE=75)
def test_bfloat16_is_widened_before_ampere():
    check_narrow_layouts("bfloat16")
    assert cublas_check.check_product("gpu:0", "bfloat16", *cublas_check.SHAPES[-1]) >= 3
    assert calls("cublasGemm of 16 bits") == 0


@isolated(cuda, without=["libcublas"])
def test_dense_products_without_cublas():
    check_products(17, 18, 3)
    check_products(1, 4, 1)
    check_narrow_layouts("float16")
    assert calls("cublasCreate_v2") == 0
    with pytest.raises(SystemExit, match="cuBLAS did not serve .* no cuBLAS was found"):
        cublas_check.main("gpu:0")


@isolated(cuda)
def test_a_failure_of_cublas_is_an_error():
    x = normal(4, 4)
    for function in ("cublasCreate_v2", "cublasSetMathMode", "cublasGemm"):
        fail_next(function, EXECUTION_FAILED)
        with pytest.raises(RuntimeError, match=r"cuBLAS failed .* gpu:0: .*13 of .*libcublas.so"):
            on_gpu(x) @ on_gpu(x)
    check(on_gpu(x) @ on_gpu(x), x @ x)
    assert (calls("cuLaunchKernel"), calls("cublasCreate_v2")) == (0, 2)


@isolated(cuda)
def test_idle_memory_goes_back_when_cublas_has_none():
    x = normal(4, 4)
    block(8)
    fail_next("cublasCreate_v2", ALLOC_FAILED)
    check(on_gpu(x) @ on_gpu(x), x @ x)
    assert wherry.device.memory_reserved("gpu:0") < MEGABYTE


@isolated(cuda)
def test_a_steady_loop_neither_allocates_nor_transfers():
    _, a, _ = graph()
    a, x = a.detach(), on_gpu(normal(900, 8))
    weight = on_gpu(normal(8, 8), stop_gradient=False)

    def counts_after(steps):
        for _ in range(steps):
            wherry.sparse.matmul(a, x @ weight).square().sum().backward()
            weight.clear_grad()
        quiet = ["cuMemAlloc_v2", "cuMemFree_v2", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2"]
        return [calls(name) for name in [*quiet, "cuModuleLoadData", "cuLaunchKernel"]]

    *before, launches = counts_after(2)
    *after, more_launches = counts_after(3)
    assert after == before and before[0] > 0 and more_launches > launches


def block(megabytes):
    return on_gpu(np.zeros(megabytes * MEGABYTE, "uint8"))


@isolated(cuda)
def test_exhausted_memory_leaves_the_device_usable():
    """The double gives 64 MB and claims 128, so the driver refuses one and the pool the other."""
    kept = block(40)
    for megabytes in (40, 100):
        with pytest.raises(MemoryError, match="gpu:0"):
            block(megabytes)
        check_usable()
    assert wherry.device.memory_allocated("gpu:0") == 40 * MEGABYTE

    del kept
    assert wherry.device.memory_reserved("gpu:0") >= 40 * MEGABYTE
    assert block(56).shape == [56 * MEGABYTE]  # for which the idle block must go back
    fail_next("cuModuleLoadData", OUT_OF_MEMORY)  # and so it must for a new kernel
    assert on_gpu([1.0, 2.0]).cumsum(0).tolist() == [1, 3]
    assert 0 < wherry.device.memory_reserved("gpu:0") < MEGABYTE
    wherry.device.empty_cache("gpu:0")
    assert wherry.device.memory_reserved("gpu:0") == 0


@isolated(cuda)
def test_two_gpus():
    assert wherry.device.cuda.device_count() == 2
    assert [wherry.device.cuda.get_device_name(i) for i in (0, 1)] == ["Double 90", "Double 80"]
    x = normal(4, 4)
    first = on_gpu(x, stop_gradient=False)
    second = (first @ first).to("gpu:1")
    out = second @ on_gpu(x, "gpu:1")
    out.backward(on_gpu(np.ones_like(x), "gpu:1"))

    check(-out, -(x @ x @ x), "gpu:1")
    g = np.ones_like(x) @ x.T
    check(first.grad, g @ x.T + x.T @ g)
    assert calls("cublasCreate_v2") == 2
    with pytest.raises(ValueError, match="gpu:0.*gpu:1"):
        first + second
    with pytest.raises(ValueError, match="the last is gpu:1"):
        wherry.CUDAPlace(2)


@isolated(cuda)
def test_each_thread_leaves_the_current_context_as_it_was():
    wherry.CUDAPlace(0)
    library, theirs, popped = driver(), ctypes.c_void_p(), ctypes.c_void_p()
    library.current_context.restype = ctypes.c_void_p
    library.cuDevicePrimaryCtxRetain(ctypes.byref(theirs), 1)

    def work(value):
        assert (on_gpu([value] * 4) * 2).tolist() == [2 * value] * 4
        return library.current_context()

    library.cuCtxPushCurrent_v2(theirs)
    assert work(1.0) == theirs.value
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [2.0, 3.0, 4.0])) == [None] * 3
    library.cuCtxPopCurrent_v2(ctypes.byref(popped))


@isolated(cuda)
def test_a_failing_call_raises_and_leaks_nothing():
    array = normal(100)
    x = on_gpu(array)
    actions = {
        "cuLaunchKernel": ("start a kernel", lambda: x * 2),
        "cuMemcpyHtoD_v2": ("take data", lambda: on_gpu(array)),
        "cuMemcpyDtoH_v2": ("give data", x.numpy),
        "cuMemcpyDtoDAsync_v2": ("copy", x.clone),
        "cuStreamSynchronize": ("finish its work", lambda: wherry.device.synchronize("gpu:0")),
    }
    held = wherry.device.memory_allocated("gpu:0")
    for function, (words, action) in actions.items():
        fail_next(function, LAUNCH_OUT_OF_RESOURCES)
        with pytest.raises(RuntimeError, match=f"gpu:0 failed to {words}: the double lacks.*701"):
            action()
        assert wherry.device.memory_allocated("gpu:0") == held
        check(x * 2, array * 2)


def check_no_gpu(reason):
    assert not wherry.is_compiled_with_cuda() and wherry.device.cuda.device_count() == 0
    for use in (lambda: wherry.CUDAPlace(0), lambda: wherry.ones([2]).cuda()):
        with pytest.raises(ValueError, match=reason):
            use()
    assert (wherry.ones([2]) * 2).tolist() == [2, 2]


@isolated(cuda, without=["libnvrtc"])
def test_a_driver_without_nvrtc():
    with pytest.warns(RuntimeWarning, match=r"no NVRTC .* 'wherry\[cuda\]'") as warned:
        check_no_gpu(r"no NVRTC .* pip install nvidia-cuda-nvrtc-cu12 ")
    assert [warning.filename for warning in warned] == [__file__]


@isolated(cuda, DOUBLE_GPUS=1, DOUBLE_ARCHITECTURE=61)
def test_a_gpu_that_is_too_old():
    with pytest.warns(RuntimeWarning):
        check_no_gpu("compute capability 6.1, and 7.0 is needed")


@isolated(cuda, DOUBLE_DRIVER=11080)
def test_a_driver_that_is_too_old():
    with pytest.warns(RuntimeWarning):
        check_no_gpu("driver is for CUDA 11; install one for 12")


@isolated(cuda, DOUBLE_GPUS=0, PYTHONWARNINGS="error::RuntimeWarning")
def test_a_driver_without_a_gpu():
    check_no_gpu("finds no GPU: the double has no GPU")


@isolated(without=["libcuda", "libOpenCL"])
def test_a_machine_with_neither_driver():
    check_no_gpu("libcuda.so.1, is not installed")
    assert wherry.device.get_available_device() == [] and not wherry.is_compiled_with_xpu()
    with pytest.raises(ValueError, match="no OpenCL loader"):
        wherry.set_device("xpu")


OPEN_THE_DOUBLE = """
from ctypes import *
cuda, nvrtc = CDLL("libcuda.so.1"), CDLL("libnvrtc.so.13")
context, other, block, program, module = (c_void_p() for _ in range(5))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuDevicePrimaryCtxRetain(byref(other), 1)
cuda.cuCtxPushCurrent_v2(context)
cuda.cuMemAlloc_v2(byref(block), c_size_t(512))

def take(size):
    cuda.cuMemcpyHtoD_v2(block, bytes(size), c_size_t(size))

def launch(body):
    text = b'#define NAME k\\nextern "C" __global__ void k(char *x) { %s; }' % body.encode()
    nvrtc.nvrtcCreateProgram(byref(program), text, b"k", 0, None, None)
    assert nvrtc.nvrtcCompileProgram(program, 1, byref(c_char_p(b"-arch=sm_90"))) == 0
    nvrtc.nvrtcGetCUBIN(program, image := create_string_buffer(1 << 20))
    cuda.cuModuleLoadData(byref(module), image)
    cuda.cuLaunchKernel(module, 1, 1, 1, 64, 1, 1, 0, None, pointer(pointer(block)), None)

def pop():
    cuda.cuCtxPopCurrent_v2(None)
"""


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("take(512); launch('x[511] = 0; __syncthreads()'); pop()", "fine"),
        ("take(512)", "must be popped"),
        ("take(513)", "one block"),
        ("pop(); take(1)", "must be current"),
        ("cuda.cuCtxPushCurrent_v2(other); take(1)", "one block of the current context"),
        ("string_at(block, 1)", "signal"),
        ("launch('x[512] = 0')", "signal"),
        ("launch('*(int *)(x + 2) = 0')", "signal"),
        ("launch('if (threadIdx.x) __syncthreads()')", "every thread"),
        ("launch('if (threadIdx.x) __shfl_xor_sync(~0U, 1, 1)')", "every named lane"),
    ],
)
def test_the_double_is_strict(tool, tmp_path_factory, tmp_path, code, outcome):
    env = cuda(tool, tmp_path_factory)
    done = attempt(sys.executable, "-S", "-c", OPEN_THE_DOUBLE + code, env=env, cwd=tmp_path)
    assert outcome in (done.stderr or ("signal" if done.returncode < 0 else "fine"))
    assert (done.returncode == 0) == (outcome == "fine")
