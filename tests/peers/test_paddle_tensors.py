"""Creation, search, linear algebra and Tensor's methods give Paddle's results and gradients."""

from comparison import same_as_paddle

test_creation = same_as_paddle(
    "[paddle.linspace(-1, 2.5, n) for n in (0, 1, 2, 7)], paddle.linspace(0.5, 5.7, 4, 'int64')",
    "paddle.linspace(data(1), end=data(), steps=paddle.to_tensor(3, 'int32'), dtype='float64')",
    "paddle.logspace(0, 2, 3, dtype='int32'), paddle.logspace(-1, 3, 5, 2.0)",
    "paddle.tril_indices(3, 4, -1), paddle.triu_indices(3), paddle.triu_indices(2, 4, 1, 'int32')",
    "x(2, 2).diagflat(1), x(3).diagflat(-1), x(3, 4).trace(1),ints(9, 2, 2, dtype='int32').trace()",
    "a = ints(3, 2); a.new_zeros(2, 3), a.new_ones([2]), a.new_full([1], 2, dtype='float32')",
    "data(2).new_empty(size=[2, 1]).shape, data(2).new_ones(2, requires_grad=True).stop_gradient",
    "a = np.zeros(2); b = paddle.from_numpy(a); a[0] = 1; b, paddle.as_tensor([1, 2])",
    "paddle.pi, paddle.e, paddle.inf, paddle.nan, paddle.newaxis",
    """
    names = "min max eps resolution tiny smallest_normal bits dtype".split()
    [getattr(paddle.finfo(d), n) for d in ("float32", "float64", "complex64") for n in names]
    """,
    "[(f.max, f.tiny, f.bits) for f in map(paddle.finfo, (paddle.float16, paddle.bfloat16))]",
    "[(i.min, i.max, i.bits, i.dtype) for i in map(paddle.iinfo, ('uint8', paddle.int64))]",
    "[paddle.zeros([1], d) for d in (paddle.long, paddle.int, paddle.float, paddle.double)]",
)

test_search = same_as_paddle(
    "a = x(3, 4); a.take(ints(12, 2, 3) - 6),"
    "[a.take(ints(40, 5) - 20, m) for m in ('wrap', 'clip')]",
    "s = ints(6, 9).sort();"
    "[paddle.searchsorted(s, ints(8, 3, 4) - 1, right=r) for r in (False, True)]",
    "paddle.searchsorted(data(2, 5).sort(), data(2, 3), out_int32=True)",
    "s = data(6); paddle.searchsorted(s, data(4), side='right', sorter=s.argsort())",
    "data(2, 3).bucketize(data(4).sort()), paddle.bucketize(data(3), data(1), True, True)",
    "paddle.isin(ints(9, 3, 4), ints(9, 2, 2)), ints(9, 20).isin(ints(9, 4), invert=True)",
    "ints(2, 3, 4).unique_consecutive(True, True), ints(2, 9, 2).unique_consecutive(True, True, 0)",
    "x(3, 5).kthvalue(2), x(3, 5).kthvalue(3, 0, True), data().kthvalue(1)",
    "ints(3, 4, 7).mode(), ints(3, 6, 4).mode(0, True), data(5).mode()",
    "data(50).histogram(5), ints(9, 30).histogram(4, 1, 7), paddle.ones([3]).histogram(4)",
    "data(4, 5).histogram(3, -1, 1, data(4, 5)), data(20).histogram(4, density=True)",
    "x(2, 3).masked_scatter(data(3) > 0, data(3, 3)), data(5).masked_scatter(data(5) > 0, x(5))",
    "paddle.shard_index(ints(21, 9, 1), 21, 2, 1), paddle.shard_index(ints(8, 4, 1), 8, 4, 0, -5)",
    "paddle.multiplex([x(4, 2), x(4, 2), x(4, 2)], ints(3, 4, 1, dtype='int32'))",
    "ints(2, 3, 3).argwhere(), x(3, 2).msort(), x(2, 3).take_along_dim(ints(3, 2, 1), dim=1)",
    "x(3, 2).scatter_add(0, ints(3, 4, 2), x(4, 2))",
    "data(3, 2).scatter_reduce(0, ints(3, 4, 2), data(4, 2), 'prod', include_self=False)",
)

test_linear_algebra = same_as_paddle(
    "paddle.cross(x(2, 3, 3), x(2, 3, 3)), x(3, 3).cross(x(3, 3), -1)",
    "[paddle.cdist(x(2, 3, 4), x(5, 4), p) for p in (1, 2, 3.5, float('inf'))]",
    "paddle.cdist(x(30, 3), x(4, 3)), paddle.cdist(data(3, 2), data(2, 2), 0)",
    "[x(2, 3).dist(x(3), p) for p in (1, 2, 3, float('inf'))], paddle.pdist(x(4, 3))",
    "paddle.baddbmm(x(2, 1, 2), x(2, 3, 4), x(2, 4, 2), 0.5, 2.0)",
    "paddle.linalg.vector_norm(x(2, 3, 2), 3, [0, 2], True), paddle.linalg.vector_norm(x(2, 3))",
    "[paddle.linalg.matrix_norm(x(2, 3, 4), p) for p in ('fro', 1, -np.inf)]",
    "paddle.linalg.cov(x(3, 6)), paddle.linalg.cov(x(6, 2), False, False), paddle.linalg.cov(x(4))",
    "paddle.linalg.cov(x(2, 5), fweights=ints(3, 5) + 1, aweights=data(5, low=0.5))",
    "paddle.linalg.corrcoef(data(3, 6)), paddle.linalg.matmul(x(2, 3), x(2, 3), True)",
    "paddle.linalg.pca_lowrank(data(6, 3), 3)[1]",
    tolerance=1e-4,
)

test_arithmetic = same_as_paddle(
    "[paddle.divide(data(9) * 4, data(9), rounding_mode=m) for m in ('floor', 'trunc')]",
    "[(ints(20, 30) - 10).div(ints(2, 30) * 6 - 3, rounding_mode=m) for m in ('floor', 'trunc')]",
    "a = data(9); a.isclose(a + data(9) * 1e-3, atol=1e-3), a.equal_all(a), a.equal_all(a[1:])",
    "a = ints(5, 1); paddle.increment(a, 2), a, paddle.increment(data())",
    "paddle.softmax(x(2, 3)), x(2, 3, 2).softmax(), x(2, 3).softmax(dim=0, dtype='float64')",
    "out = paddle.zeros([3]); paddle.exp(data(3), out=out); out",
    "paddle.scale(x(5), 2.0, -1.0, act='relu'), paddle.scale(x(2), act='tanh')",
    "a = data(4); a.lerp_(data(4), 0.25); a.round_(); a.hypot_(data(4)); a.cumprod_(0); a",
)

test_methods = same_as_paddle(
    "a = data(3); a.long(), a.int(), a.short(), a.char(), a.bool(), a.double(), a.half()",
    "x(2).type_as(data(1, dtype='float64')), ints(9, 2).float(), ints(9, 2).byte()",
    "a = data(2, 3); a.element_size(), a.itemsize, a.ndimension(), a.rank(), a.is_empty(), a.mT",
    "a = data(2, 3); a.stride(), a.T.strides, a.stride(0),"
    "a.device == 'cpu', a.get_device(), a.is_cuda",
    "a = x(2, 3).T; a.is_contiguous(), a.contiguous().is_contiguous(), a.contiguous()",
    "a = x(2); b = a * 2; b.detach_() is b, b.stop_gradient, b * a, a.gradient()",
    "data(1).persistable, nn.Linear(1, 1).weight.persistable",
)

test_random = same_as_paddle(
    "a = paddle.to_tensor([0.0, 1.0], 'float64'); paddle.bernoulli(a), paddle.bernoulli(a, 1.0)",
    "a = paddle.eye(3); a.multinomial(), paddle.multinomial(a[1], 4, replacement=True)",
    "paddle.normal(x(2, 3), 0.0), paddle.normal(1.0, paddle.zeros([2], 'float64'))",
    "a = data(2, 3, dtype='float64'); paddle.rand_like(a) * 0, paddle.randn_like(a, 'float32') * 0",
    "paddle.randint_like(data(3), 4, 5), paddle.standard_normal([2]) * 0, paddle.rand(2, 3) * 0",
    "data(3).uniform_(2, 2.000001), data(3).normal_(3.0, 0.0), data(3).bernoulli_(1.0)",
    "paddle.uniform([3], seed=5) == paddle.uniform([3], seed=5), paddle.randn(1, 2).shape",
)
