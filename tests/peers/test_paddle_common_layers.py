"""Padding, labels, similarities, reshapes and norms give Paddle's values and gradients."""

from comparison import same_as_paddle

SPATIAL = [
    ("x(2, 3, 4), [1, 2]", "NLC"),
    ("x(2, 3, 4, 3), [1, 2, 2, 0]", "NHWC"),
    ("x(1, 3, 3, 4, 3), [1, 2, 0, 1, 2, -1]", "NDHWC"),
]
SHAPES = {1: "2, 4, 3", 2: "2, 4, 3, 3", 3: "2, 4, 3, 3, 3"}


def trained(layer, shape):
    """A training step, the running statistics that it leaves, and then eval mode."""
    return f"""
    layer = seeded({layer})
    out = layer(x({shape}))
    state = {{name: item.clone().detach() for name, item in layer.state_dict().items()}}
    out, state, layer.eval()(data({shape})).detach()
    """


test_common_layers = same_as_paddle(
    *(
        f"F.pad({operands}, {mode!r}, 1.5, {data_format!r})"
        for operands, channels_last in SPATIAL
        for data_format in (None, channels_last)
        for mode in ("constant", "reflect", "replicate", "circular")
    ),
    "F.pad(x(2, 3), [1, 0, 0, 2], value=2)",
    "F.pad(x(2, 3), [1, 0, 0, 2], pad_from_left_axis=False)",
    "F.pad(x(2, 3), [1, 2])",
    "F.pad(x(2, 3, 2), [1, 0, 0, 2])",
    "F.pad(x(2, 3, 2, 2), [1, 0], data_format='NHWC')",
    "F.pad(x(2, 3, 2), paddle.to_tensor([1, 2], 'int32'))",
    "F.pad(x(1, 1, 4), [-1, 2])",
    "F.pad(x(1, 1, 2), [5, 1], 'circular')",
    "F.pad(ints(5, 3), [1, 1], value=7)",
    "F.zeropad2d(x(1, 2, 2, 2), [1, 0, 2, 1])",
    *(
        f"nn.{kind}Pad{axes}D({arguments})(x({shape}))"
        for axes, shape in SHAPES.items()
        for kind, arguments in [
            ("", "1, 'reflect'"),
            ("Constant", "1, 2.5"),
            ("Zero", [1, 2] * axes),
            ("Reflection", 2),
            ("Replication", 2),
            ("Circular", 2),
        ]
    ),
    "F.one_hot(ints(4, 2, 3), 5)",
    "F.one_hot(ints(4, 5, 1, dtype='int32'))",
    "F.one_hot(paddle.to_tensor(1), paddle.to_tensor(3))",
    "F.sequence_mask(ints(5, 2, 3))",
    "F.sequence_mask(ints(5, 4), 3, 'float32')",
    "F.sequence_mask(ints(5, 4), paddle.to_tensor([6], 'int32'), 'bool')",
    "F.label_smooth(x(2, 3))",
    "F.label_smooth(x(2, 3), data(1, 3), 0.3)",
    "F.cosine_similarity(x(4, 3), x(4, 3))",
    "F.cosine_similarity(x(4, 1, 3), x(1, 2, 3), axis=2)",
    "F.cosine_similarity(x(4, 1), x(1, 3), dim=-1)",
    "nn.CosineSimilarity(0, 5.0)(x(4, 3), x(4, 3))",
    "F.pairwise_distance(x(4, 3), x(3))",
    "nn.PairwiseDistance(1.5, 0.1, True)(x(4, 3), x(4, 3))",
    "F.pairwise_distance(x(4, 3), x(4, 3), float('inf'))",
    "seeded(nn.Bilinear(2, 3, 4))(x(5, 2), x(5, 3))",
    "seeded(nn.Bilinear(2, 3, 4, bias_attr=False))(x(5, 2), x(5, 3))",
    "nn.Identity(3, unused=1)(x(2))",
    "nn.Flatten()(x(2, 3, 4)), nn.Flatten(0, 1)(x(2, 3, 4))",
    "nn.Unflatten(-2, [2, -1])(x(2, 6, 3))",
    "nn.Dropout2D().eval()(x(2, 2, 2, 2)), nn.AlphaDropout().eval()(x(3))",
    "F.alpha_dropout(paddle.ones([500]), 0.3).unique()",
    "F.alpha_dropout(data(3), 1.0)",
    "nn.Embedding(3, 2, 0, _weight=data(3, 2), _freeze=True)(ints(3, 5))",
    "table = nn.Embedding(3, 2)\ntable._num_embeddings, table._embedding_dim, table._size",
    *(
        f"repr(nn.{layer})"
        for layer in [
            "Linear(2, 3)",
            "Embedding(3, 2, -1)",
            "Dropout(0.1)",
            "Dropout2D()",
            "AlphaDropout()",
            "Bilinear(2, 3, 4)",
            "ZeroPad2D(1)",
            "CosineSimilarity()",
            "Unflatten(1, [2])",
            "LayerNorm(2)",
            "GroupNorm(1, 2)",
            "InstanceNorm1D(2)",
            "BatchNorm1D(2)",
            "BatchNorm2D(2)",
            "BatchNorm3D(2)",
        ]
    ),
    *(trained(f"nn.BatchNorm{axes}D(4, 0.7, 0.1)", shape) for axes, shape in SHAPES.items()),
    *(trained(f"nn.InstanceNorm{axes}D(4, 0.1)", shape) for axes, shape in SHAPES.items()),
    *(trained("nn.GroupNorm(2, 4, 0.1)", shape) for shape in ["3, 4", *SHAPES.values()]),
    *(trained("nn.BatchNorm(4, 'relu')", shape) for shape in ["5, 4", *SHAPES.values()]),
    trained("nn.BatchNorm(3, momentum=0.5, data_layout='NHWC')", SHAPES[2]),
    trained("nn.BatchNorm(4, 'sigmoid', is_test=True)", "5, 4"),
    trained("nn.BatchNorm(4, use_global_stats=True)", "5, 4"),
    trained("nn.BatchNorm(4, trainable_statistics=True)", "5, 4"),
    trained("nn.BatchNorm(4, param_attr=False, bias_attr=False)", "5, 4"),
    trained("nn.BatchNorm1D(3, data_format='NLC', use_global_stats=False)", SHAPES[1]),
    trained("nn.BatchNorm3D(3, data_format='NDHWC')", SHAPES[3]),
    trained("nn.GroupNorm(3, 6, data_format='NHWC')", "2, 2, 3, 6"),
    "nn.GroupNorm(2, 4, eps=0.1, affine=False)(data(2, 4, 3))",  # Paddle's gradient is wrong
    "F.layer_norm(input=x(2, 3), normalized_shape=[3], eps=0.001)",
    "F.normalize(data(2, 3), dim=0, eps=2.0)",
    "F.pairwise_distance(x1=x(2, 3), x2=x(2, 3), eps=0.1), F.pad(input=x(2), pad=[1, 1])",
    trained("nn.InstanceNorm1D(4, weight_attr=False, bias_attr=False)", "2, 4, 5"),
    trained("nn.LayerNorm(3, bias=False, dtype='float32')", SHAPES[1]),
    trained("nn.LayerNorm(3, elementwise_affine=False)", SHAPES[1]),
    "isinstance(nn.BatchNorm2D(2), nn.BatchNorm1D)",
    """
    model = nn.Sequential(nn.BatchNorm2D(2), nn.Sequential(nn.BatchNorm1D(2), nn.BatchNorm(2)))
    [type(each).__name__ for each in nn.SyncBatchNorm.convert_sync_batchnorm(model).sublayers()]
    """,
    tolerance=1e-4,
)
