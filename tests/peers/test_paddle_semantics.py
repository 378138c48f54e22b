"""Calls that are easy to answer otherwise than Paddle does."""

from comparison import same_as_paddle

test_tensors = same_as_paddle(
    "s = data(3, 4).shape\n[s == (3, 4), s != (3, 4), s == [3, 4], s[1:] == (4,), list(s + [1])]",
    "a = data(4)\npaddle.split(a, 2)[0][0] = 9\nF.dropout(a, training=False)[1] = 9\na",
    "leaf([2.0, 2, 1]).max()",
    "leaf([[[2.0, 2]], [[2, 3]]]).min([0, 2])",
    "leaf([0.0, 1, 2, -1]).clip(0, 1)",
    "[f(leaf([0.0, 6, 1])) for f in (F.leaky_relu, F.relu6, F.relu, F.elu)]",
    "[paddle.Tensor([1, 2]), paddle.Tensor(np.arange(2)), paddle.Tensor()]",
    "paddle.Tensor(2, 3).zero_()",  # Paddle leaves its memory as it was
    "z = x(2, 3, 4, 5)\n[z[0, :, [0, 1]], z[:, 0, :, [0, 1]], z[:, [0], 0, [1]], z[[0], :, [1]]]",
    "z = data(2, 3, 4)\nz[0, :, [0, 1]] = x(3, 2)\nz",
    "a = data(2, 3, 4).to_sparse_csr()\n[a.sparse_dim(), a.dense_dim()]",
    "paddle.sparse.sparse_csr_tensor([0, 1, 3], [1, 0, 4], [1.0, 2, 3])",
    "paddle.sparse.sparse_csr_tensor([0, 1, 2, 0, 1, 1], [1, 0, 4], [1.0, 2, 3])",
    "[x(2, 3).sum(1, True), paddle.sum(x(2, 3), 1, True, 'float64')]",
    "out = paddle.zeros([1], 'int32')\npaddle.assign(data(2, 2), out)\nout",
    "[paddle.to_tensor([t(1)]) for t in (np.int8, np.int32, np.half, np.double, np.cdouble)]",
    "[paddle.to_tensor(v) for v in ([np.int32([1, 2])], np.int32(1), [ints(2, 1, dtype='int32')])]",
    "a = x(2)\n[y is a for y in (nn.Dropout(0.0)(a), F.dropout(a, training=False))]",
    "paddle.erf(x(5))",
    "F.layer_norm(x(2, 3, 4), [3, 4], x(12), x(12))",
)

test_the_tape = same_as_paddle(
    """
    y = x(2, 2) * 2
    y.retain_grads()
    y.fill_diagonal_tensor_(data(2))
    y.sum().backward()
    y.grad.detach()
    """,
    "a = data(2)\na.copy_(x(2))\n[a.stop_gradient, a * x(2)]",
    "a = x(2)\na.copy_(x(2) * 2, False)\n[a.is_leaf, a * a]",
    "a = seeded(nn.Linear(2, 2))\npaddle.assign(data(2, 2), a.weight)\na(x(3, 2))",
    "a = x(3)\na.register_hook(lambda g: g * 2)\na * 3 + a",
    "a = x(3) * 2\na.register_hook(lambda g: g + 1)\na.register_hook(lambda g: g * 3)\na * a",
    "a = x(3)\nhook = a.register_hook(lambda g: g * 2)\n[hook.remove(), hook.remove(), a * a]",
)

test_layers = same_as_paddle(
    "[(n, p.stop_gradient) for n, p in nn.BatchNorm1D(2).named_parameters()]",
    """
    one = nn.Linear(1, 1)
    tied = nn.Sequential(one, one)
    names = [name for name, _ in tied.named_parameters(remove_duplicate=False)]
    [list(tied.state_dict()), names, len(tied), len(list(tied.children())), len(tied.parameters())]
    """,
    """
    layer = nn.Linear(1, 1)
    layer.plain = data(1)
    layer.register_buffer("kept", data(1))
    [list(layer.state_dict(structured_name_prefix="a.")), [n for n, _ in layer.named_buffers()]]
    """,
    """
    layer = seeded(nn.Linear(2, 2))
    layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] * 2)
    layer.register_forward_post_hook(lambda layer, inputs, out: out + inputs[0])
    layer.register_forward_post_hook(lambda layer, inputs, out: out * 0).remove()
    layer(x(3, 2))
    """,
    """
    layers = nn.LayerList([nn.Linear(1, n) for n in (1, 2, 3)])
    layers.insert(1, nn.Linear(1, 4))
    del layers[0]
    layers[-1] = nn.Linear(1, 5)
    [(name, list(p.shape)) for name, p in layers.named_parameters()]
    """,
    """
    layers = nn.LayerDict({"b": nn.Linear(1, 1), "a": nn.ReLU()})
    layers["c"] = nn.Linear(1, 1, bias_attr=False)
    layers.pop("a")
    weights = nn.ParameterList([layers["b"].weight])
    [list(layers.keys()), "a" in layers, list(layers.state_dict()), list(weights.state_dict())]
    """,
    "[nn.Sequential(nn.ReLU()).train(False)[0].training]",
    "seeded(nn.LayerNorm([2, 5]))(x(3, 2, 5))",
    "paddle.nn.layer.common.Linear is nn.Linear and paddle.tensor.math.add is paddle.add",
)

test_the_environment = same_as_paddle(
    "[paddle.version.full_version, paddle.version.major, paddle.distributed.ParallelEnv().nranks]",
    """
    layer = seeded(nn.Linear(2, 2))
    sgd, scaler = paddle.optimizer.SGD(0.1, layer.parameters()), paddle.amp.GradScaler()
    with paddle.amp.auto_cast(enable=False):
        loss = layer(data(3, 2)).sum()
    scaler.scale(loss).backward()
    scaler.step(sgd)
    scaler.update()
    layer.weight.detach()
    """,
)
