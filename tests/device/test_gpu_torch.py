"""DLPack with PyTorch on a real GPU. It needs both, and skips without them."""

import pytest

import wherry

SPIN = 200_000_000  # cycles, for which a stream is kept busy


@pytest.fixture
def torch(device):
    if not device.is_gpu_place():
        pytest.skip("only CUDA's memory is shared")
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with module.cuda.device(device.gpu_device_id()):
        yield module


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "bfloat16", "float32", "complex64"])
def test_memory_is_shared_both_ways(torch, device, dtype):
    t = torch.zeros(3, 4, dtype=getattr(torch, dtype), device="cuda")
    x = wherry.from_dlpack(t[1:].T[::2], copy=False)
    t[1, 2], x[0, 1] = 1, 1
    assert x.place == device and x.tolist() == [[0, 1], [1, 0]]
    assert t.tolist()[1:] == [[0, 0, 1, 0], [1, 0, 0, 0]]

    y = wherry.zeros([2, 3], dtype, device=device)
    u = torch.from_dlpack(y.t()[1:])
    u[0, 1], y[0, 2] = 1, 1
    assert u.device == t.device and u.tolist() == [[0, 1], [1, 0]]
    assert y.tolist() == [[0, 0, 1], [0, 1, 0]]


def test_an_array_that_is_aligned_only_to_its_element(torch, device):
    t = torch.arange(33.0, device="cuda")[1:].view(4, 8)
    a = wherry.eye(4).to_sparse_csr().to(device)
    assert torch.equal(torch.from_dlpack(a @ wherry.from_dlpack(t)), t)


def test_work_is_ordered_with_a_side_stream(torch, device):
    side, x = torch.cuda.Stream(), wherry.zeros([1000], device=device)
    for step in (1, 2):  # The first compiles the kernels.
        torch.cuda._sleep(SPIN)
        x += 1
        with torch.cuda.stream(side):
            doubled = torch.from_dlpack(x) * 2
            torch.cuda._sleep(SPIN)
            total = wherry.from_dlpack(doubled + 1).sum()
        assert total.item() == 1000 * (2 * step + 1)


def test_an_import_is_given_back(torch):
    before = torch.cuda.memory_allocated()
    x = wherry.from_dlpack(torch.ones(1 << 20, device="cuda"))
    total = x.sum()
    assert torch.cuda.memory_allocated() > before
    del x
    assert total.item() == 1 << 20 and torch.cuda.memory_allocated() == before
