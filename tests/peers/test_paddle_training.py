"""Schedules, optimizers, clipping, initializers and `nn.utils`, beside Paddle's."""

from comparison import same_as_paddle

SCHEDULES = [
    "NoamDecay(16, 4, 2.0)",
    "PiecewiseDecay([2, 5], [0.5, 0.2, 0.1])",
    "NaturalExpDecay(0.5, 0.2)",
    "InverseTimeDecay(0.5, 0.2)",
    "ExponentialDecay(0.5, 0.8, last_epoch=3)",
    "StepDecay(0.5, 3, 0.5)",
    "MultiStepDecay(0.5, [2, 7], 0.5)",
    "PolynomialDecay(0.5, 6, 0.1, 2.0)",
    "PolynomialDecay(0.5, 4, cycle=True)",
    "LinearLR(0.5, 6, 0.2, 0.9)",
    "LinearWarmup(0.4, 3, 0.1, 0.5)",
    "LinearWarmup(lr.CosineAnnealingDecay(0.5, 6), 3, 0.0, 0.5)",
    "LinearWarmup(lr.PiecewiseDecay([4], [0.5, 0.1]), 3, 0.0, 0.5)",
    "LambdaDecay(0.5, lambda t: 1 / (t + 2))",
    "MultiplicativeDecay(0.5, lambda t: 1 - t / 50)",
    "CosineAnnealingDecay(0.5, 5, 0.1)",
    "CosineAnnealingWarmRestarts(0.5, 3, eta_min=0.1)",
    "CosineAnnealingWarmRestarts(0.5, 2, 2)",
    "OneCycleLR(1.0, 12)",
    "OneCycleLR(1.0, 14, 10.0, 0.01, 0.4, 'linear', True)",
    "CyclicLR(0.1, 0.5, 2)",
    "CyclicLR(0.1, 0.5, 2, 3, 'triangular2')",
    "CyclicLR(0.1, 0.5, 2, 3, 'exp_range', 0.9)",
    "CyclicLR(0.1, 0.5, 2, scale_fn=lambda c: 1 / c)",
    "CyclicLR(0.1, 0.5, 2, scale_fn=lambda t: 1 / (t + 1), scale_mode='iterations')",
]
PLATEAUS = [
    "patience=1",
    "'max', 0.5, 0, 0.1, 'abs', 2",
    "factor=0.3, patience=0, threshold=0.2, min_lr=0.02",
    "patience=0, epsilon=0.01",
]

test_schedules = same_as_paddle(
    *(
        f"lr = paddle.optimizer.lr; s = lr.{schedule}\n"
        "[(float(s()), s.step()) for _ in range(12)], s.state_dict()"
        for schedule in SCHEDULES
    ),
    *(
        f"s = paddle.optimizer.lr.ReduceOnPlateau(0.5, {options})\n"
        "[(s.step(m), s()) for m in [5., 4., 4.5, 3.9, 4., 6., 6., 2., 3., 3., 3.]], s.state_dict()"
        for options in PLATEAUS
    ),
    "s = paddle.optimizer.lr.CosineAnnealingDecay(0.5, 9); s.step(4); s()",
    "s = paddle.optimizer.lr.CosineAnnealingWarmRestarts(0.5, 2, 2); s.step(7); s()",
    tolerance=1e-12,
)


def trained(optimizer, before_step="pass"):
    return f"""
        from importlib import import_module
        o, decay = paddle.optimizer, import_module(paddle.__name__ + ".regularizer")
        own = paddle.ParamAttr(None, None, 0.5, decay.L1Decay(0.05), True, True, False)
        net = seeded(nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2, bias_attr=own)))
        p = net.parameters()
        groups = [dict(params=p[:2]), dict(params=p[2:3])]
        optimizer, seen = o.{optimizer}, []
        for _ in range(5):
            net(data(6, 3)).square().sum().backward()
            {before_step}
            optimizer.step()
            optimizer.clear_grad()
            if isinstance(optimizer._learning_rate, o.lr.LRScheduler):
                optimizer._learning_rate.step()
        [w.detach() for w in p], optimizer.get_lr(), seen
    """


test_optimizers = same_as_paddle(
    *map(
        trained,
        [
            "SGD(o.lr.StepDecay(0.02, 2), p, decay.L1Decay(0.3))",
            "Momentum(0.01, 0.8, p)",
            "Momentum(0.01, 0.8, p, True, 0.3)",
            "Momentum(0.01, parameters=p, weight_decay=decay.L1Decay(0.3), use_multi_tensor=False)",
            "Momentum(0.01, parameters=[groups[0] | dict(momentum=0.5), groups[1]])",
            "Adagrad(0.1, 0.01, p, 0.2, initial_accumulator_value=0.5)",
            "Adagrad(o.lr.ExponentialDecay(0.1, 0.5), parameters=p)",
            "RMSProp(0.01, parameters=p)",
            "RMSProp(0.01, 0.8, 0.01, 0.5, True, p, 0.2)",
            "Adadelta(0.9, 0.01, 0.8, p, 0.2)",
            "Adamax(0.05, 0.8, 0.9, 0.01, p, 0.2)",
            "Lamb(0.05, 0.1, 0.8, 0.9, 0.01, p)",
            "Lamb(0.05, 0.0, parameters=p)",
            "Lamb(0.05, 0.0, parameters=p, always_adapt=True)",
            "Lamb(0.05, parameters=p, exclude_from_weight_decay_fn=lambda w: w.ndim == 1)",
            "Adam(0.1, 0.8, 0.5, 1e-3, p, 0.1, None, False, False, False, True)",
            "AdamW(0.1, 0.8, 0.5, 1e-3, p, 0.1, False, None, None, None, False, False, True)",
            "SGD(0.1, p, grad_clip=nn.ClipGradByNorm(0.7))",
            "SGD(0.02, p, grad_clip=nn.ClipGradByValue(0.7))",
            "SGD(0.02, p, grad_clip=nn.ClipGradByValue(0.7, 0.1))",
            "SGD(0.1, p, grad_clip=nn.ClipGradByGlobalNorm(0.7))",
            "SGD(0.1, groups, grad_clip=nn.ClipGradByGlobalNorm(0.7))",
            "Adam(0.1, parameters=groups, grad_clip=nn.ClipGradByGlobalNorm(0.7))",
        ],
    ),
    *(
        trained("SGD(0.02, p)", f"seen.append(nn.utils.{call})")
        for call in [
            "clip_grad_norm_(p, 0.7)",
            "clip_grad_norm_(p, 0.7, 0)",
            "clip_grad_norm_(p[0], 700.0, 1)",
            "clip_grad_norm_(p, 0.7, float('inf'))",
            "clip_grad_value_(p, 0.7)",
        ]
    ),
    tolerance=1e-4,
)

# Paddle's Momentum and RMSProp skip rows unless the indices are sorted.
test_row_sparse_gradients = same_as_paddle(
    *(
        f"""
        table = seeded(nn.Embedding(9, 2, sparse=True))
        optimizer = paddle.optimizer.{rule}(0.1, parameters=table.parameters(), grad_clip={clip})
        for _ in range(4):
            (table(ints(9, 5).sort()) * data(5, 2)).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        table.weight.detach()
        """
        for rule, clip in [
            ("Momentum", None),
            ("Adagrad", None),
            ("RMSProp", None),
            ("SGD", "nn.ClipGradByNorm(0.5)"),
        ]
    )
)

test_utils = same_as_paddle(
    *(
        f"layer = seeded(nn.utils.weight_norm(nn.Linear(3, 4), dim={dim}))\n"
        "layer(x(2, 3)), list(layer.state_dict().items())"
        for dim in (0, 1, -1, -2, None)
    ),
    """
    layer = nn.Linear(3, 4, nn.initializer.Assign(data(3, 4)))
    before = [p.detach().clone() for p in nn.utils.weight_norm(layer).parameters()]
    nn.utils.remove_weight_norm(layer)
    before, list(layer.state_dict().items()), layer(x(2, 3))
    """,
    *(
        f"""
        layer = seeded(nn.utils.spectral_norm(nn.Linear(3, 4), {options}))
        for vector in layer.weight_u, layer.weight_v:
            vector.set_value(data(*vector.shape))
        first = layer(x(2, 3))
        layer.eval()
        first, layer(x(2, 3)), list(layer.state_dict().items())
        """
        for options in ("", "'weight', 3, dim=0")
    ),
    "nn.utils.parameters_to_vector(seeded(nn.Linear(2, 3)).parameters()).detach()",
    "p = nn.Linear(2, 3).parameters(); nn.utils.vector_to_parameters(data(9), p); p",
)

INITIALIZERS = [
    "TruncatedNormal()",
    "TruncatedNormal(1.0, 0.5)",
    "TruncatedNormal(0.0, 3.0, -1.0, 4.0)",
    "KaimingUniform()",
    "KaimingUniform(mode='fan_out')",
    "KaimingUniform(7, 0.5, 'leaky_relu')",
    "KaimingNormal(nonlinearity='tanh')",
    "KaimingNormal(negative_slope=2.0, mode='fan_out')",
    "XavierUniform(gain=2.0)",
    "XavierUniform(fan_in=3)",
    "XavierNormal(fan_out=5, gain=0.5)",
    "Normal(1.0, 2.0)",
    "Uniform(-3.0, 0.5)",
]

# The spread is compared by its logarithm, and the quantiles in units of it.
test_distributions = same_as_paddle(
    *(
        f"""
        paddle.seed(0)
        w = paddle.create_parameter({shape}, "float32")
        nn.initializer.{initializer}(w, None)
        w = w.numpy()
        ends = [0, 1] if "Uniform" in {initializer!r} else []
        np.log(w.std()), w.mean() / w.std(), np.quantile(w, [0.02, 0.3, 0.9, *ends]) / w.std()
        """
        for initializer in INITIALIZERS
        for shape in ([4000, 100], [50, 500, 4, 4], [400000])
    ),
    tolerance=0.01,
)

test_initializers = same_as_paddle(
    *(
        f"paddle.create_parameter({shape}, 'float32', default_initializer=nn.initializer.{made})"
        for shape, made in [([3, 2, 3], "Dirac()"), ([4, 3, 2, 5], "Dirac(2)")]
    ),
    *(
        f"""
        w = paddle.create_parameter({shape}, "float32", attr=nn.initializer.Orthogonal(2.0))
        w = w.numpy().reshape(w.shape[0], -1)
        w @ w.T if w.shape[0] < w.shape[1] else w.T @ w
        """
        for shape in ([5, 5], [7, 3], [3, 2, 4])
    ),
    "[float(nn.initializer.calculate_gain(f)) for f in "
    "'sigmoid linear conv2d conv1d_transpose tanh relu leaky_relu selu'.split()]",
    "nn.initializer.calculate_gain('leaky_relu', 0.3)",
    """
    init = nn.initializer
    init.set_global_initializer(init.Constant(3.0), init.Constant(4.0))
    made = [nn.Linear(1, 2), nn.Linear(1, 2, init.Constant(5.0)), nn.BatchNorm1D(2)]
    made += [nn.Embedding(2, 2), nn.LayerNorm(2)]
    init.set_global_initializer(None)
    [layer.state_dict() for layer in made], nn.Linear(1, 2).bias
    """,
)

test_what_a_custom_loop_uses = same_as_paddle(
    *(
        f"""
        w = x(2, 3)
        (w * w).sum().backward()
        nn.{clip}(0.5)([(w, w.grad)])[0][1].detach()
        """
        for clip in ("ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue")
    ),
    """
    layer = nn.Linear(2, 3).cpu()
    state = {"weight": data(2, 3), "other": data(1)}
    found = layer.load_state_dict(state, strict=False)
    layer.weight, found.missing_keys, found.unexpected_keys
    """,
    """
    layer = seeded(nn.Linear(2, 3))
    adam = paddle.optimizer.Adam(parameters=layer.parameters())
    before = layer.weight._grad_ivar(), "moment1" in adam._accumulators
    layer(data(4, 2)).sum().backward()
    adam.step()
    moments = [adam._accumulators[kind][layer.weight.name] for kind in ("moment1", "moment2")]
    before, layer.weight._grad_ivar().numpy().tolist(), [m.detach() for m in moments]
    """,
)
