"""DLPack with PyTorch."""

import pytest
import torch

import wherry

DTYPES = [dtype.name.lower() for dtype in wherry.dtype]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_shared_both_ways(dtype):
    t = torch.zeros(3, 4, dtype=getattr(torch, dtype))
    x = wherry.from_dlpack(t[1:].T[::2], copy=False)
    assert x.dtype == getattr(wherry, dtype)
    t[1, 2], x[0, 1] = 1, 1
    assert x.tolist() == [[0, 1], [1, 0]] and t.tolist()[1:] == [[0, 0, 1, 0], [1, 0, 0, 0]]

    y = wherry.zeros([2, 3], dtype)
    u = torch.from_dlpack(y.t()[1:])
    u[0, 1], y[0, 2] = 1, 1
    assert u.dtype == t.dtype and u.tolist() == [[0, 1], [1, 0]]
    assert y.tolist() == [[0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_no_axes_and_no_elements(shape):
    t = torch.full(shape, 1.5)
    assert torch.equal(torch.from_dlpack(wherry.from_dlpack(t) + 1), t + 1)


def test_legacy_capsules():
    t, x = torch.zeros(2), wherry.zeros([2])
    wherry.utils.dlpack.from_dlpack(torch.utils.dlpack.to_dlpack(t)).fill_(3)
    torch.utils.dlpack.from_dlpack(wherry.utils.dlpack.to_dlpack(x)).fill_(4)
    assert t.tolist() == [3, 3] and x.tolist() == [4, 4]


def test_an_expanded_tensor_is_shared_for_reading():
    t = torch.arange(3.0)
    x = wherry.from_dlpack(t.expand(2, 3))
    t += 1
    assert x.sum(0).tolist() == [2, 4, 6]
    with pytest.raises(ValueError, match="repeats its elements"):
        x.zero_()


def test_a_reversed_view_needs_a_copy():
    x = wherry.arange(3)[::-1]
    assert torch.from_dlpack(x, copy=True).tolist() == [2, 1, 0]
    with pytest.raises((RuntimeError, ValueError, BufferError)):
        torch.from_dlpack(x)


def test_what_pytorch_will_not_lend_is_an_error():
    for t in (torch.ones(2, requires_grad=True), torch.eye(2).to_sparse()):
        with pytest.raises(BufferError):
            wherry.from_dlpack(t)
    with pytest.raises(TypeError, match="from_dlpack: "):
        wherry.from_dlpack(torch.zeros(2, dtype=torch.float8_e4m3fn))


def test_a_pending_negation_is_not_lost():
    t = torch.tensor([1 + 2j]).conj().imag
    with pytest.raises(BufferError, match="from_dlpack: .*resolve_neg"):
        wherry.from_dlpack(t)
    assert wherry.from_dlpack(t.resolve_neg()).tolist() == [-2]


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorchs_own_files_are_refused_as_that(tmp_path, zipped):
    torch.save({"a": torch.ones(2)}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match="a.pt': it is PyTorch's own format"):
        wherry.load(tmp_path / "a.pt")


def test_pytorch_cannot_reach_a_pattern():
    a = wherry.sparse.eye(3, format="csr")
    for part in (a.crows(), a.cols(), a.to_sparse_coo().indices()):
        torch.from_dlpack(part).fill_(10**9)
    torch.from_dlpack(a.values()).mul_(2)
    assert (a @ wherry.arange(3.0)).tolist() == [0, 2, 4]


def test_a_gradient_on_shared_memory_matches_pytorchs():
    torch.manual_seed(0)
    t = (torch.rand(30, 20, dtype=torch.float64) < 0.2) * torch.rand(30, 20, dtype=torch.float64)
    u = torch.rand(20, 5, dtype=torch.float64, requires_grad=True)
    x = wherry.from_dlpack(u.detach())
    x.stop_gradient = False
    (wherry.from_dlpack(t).to_sparse_csr() @ x).tanh().sum().backward()
    (t @ u).tanh().sum().backward()
    assert torch.allclose(torch.from_dlpack(x.grad), u.grad, rtol=1e-12, atol=0)
