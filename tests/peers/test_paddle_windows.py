"""Dense convolution and pooling, beside Paddle's."""

from comparison import same_as_paddle

test_convolutions = same_as_paddle(
    "F.conv1d(x(2, 3, 20), x(4, 3, 3), x(4))",
    "F.conv1d(x(2, 4, 21), x(6, 2, 3), None, 2, [1, 3], 2, 2)",
    "F.conv1d(x(2, 9, 3), x(4, 3, 4), x(4), padding='same', data_format='NLC')",
    "F.conv1d(x(2, 3, 9), x(4, 3, 2), padding=[[0, 0], [0, 0], [1, 2]])",
    "F.conv1d(x(2, 3, 2), x(4, 3, 3), stride=2)",
    "F.conv2d(x(3, 7, 1, 5), x(4, 7, 1, 1))",
    "F.conv2d(x(2, 1, 12, 6), x(4, 1, 3, 6), x(4), padding='VALID')",
    "F.conv2d(x(2, 3, 7, 8), x(4, 3, 3, 2), x(4), [2, 3], [1, 0, 2, 3], [2, 1])",
    "F.conv2d(x(2, 3, 7, 8), x(4, 3, 4, 3), stride=(2, 3), padding='SAME')",
    "F.conv2d(x(2, 3, 5, 19), x(3, 1, 3, 3), x(3), padding=1, groups=3)",
    "F.conv2d(x(2, 3, 6, 7), x(6, 1, 3, 2), stride=2, padding=[2, 1], groups=3)",
    "F.conv2d(x(2, 5, 6, 3), x(4, 3, 2, 2), None, 1, [[0,0], [1,2], [0,1], [0,0]], 1, 1, 'NHWC')",
    "F.conv2d(input=x(1, 2, 3, 3, dtype='float64'), weight=x(2, 2, 2, 2, dtype='float64'))",
    "F.conv3d(x(2, 4, 4, 5, 6), x(2, 2, 2, 3, 2), x(2), [1, 2, 1], [1, 0, 2], [2, 1, 2], 2)",
    "F.conv3d(x(1, 3, 4, 5, 2), x(3, 2, 2, 2, 3), padding='SAME', data_format='NDHWC')",
    tolerance=1e-4,
)

test_transposes = same_as_paddle(
    "F.conv1d_transpose(x(2, 4, 5), x(4, 3, 3), x(6), 2, 1, 1, 2)",
    "F.conv1d_transpose(x(2, 5, 4), x(4, 3, 3), stride=3, output_size=17, data_format='NLC')",
    "F.conv1d_transpose(x(2, 2, 4), x(2, 3, 3), stride=2, padding='SAME')",
    "F.conv1d_transpose(x(2, 2, 5), x(2, 3, 3), stride=2, padding='SAME')",
    "F.conv2d_transpose(x(2, 2, 4, 5), x(2, 3, 3, 2), x(3), [2, 1], [1, 0, 0, 1], [1, 0], 2)",
    "F.conv2d_transpose(x(2, 3, 4, 3), x(3, 1, 2, 2), stride=2, groups=3, output_size=[9, 6])",
    "F.conv2d_transpose(x(2, 4, 3, 2), x(2, 3, 3, 3), padding='SAME', data_format='NHWC')",
    "F.conv3d_transpose(x(1, 2, 3, 2, 4), x(2, 2, 2, 3, 2), x(4), [2, 1, 2], [0, 1, 1], 0, 2)",
    tolerance=1e-4,
)

test_pools = same_as_paddle(
    "F.max_pool1d(x(3, 7, 11), 3)",
    "F.max_pool1d(x(3, 7, 11), 3, 2, 1, True, True)",
    "F.max_pool1d(x(2, 2, 2), 3)",
    "F.max_pool1d(data(2, 2, 5), 2, 2, 1, True, True)",
    "F.max_pool1d(leaf([[[1.0, 1.0, 0.0, 2.0, 2.0, 2.0]]]), 3)",
    "F.max_pool2d(x(2, 5, 7, 8), [3, 2], [2, 1], [1, 0], return_mask=True)",
    "F.max_pool2d(x(2, 7, 8, 3), 3, 2, 'SAME', data_format='NHWC')",
    "F.max_pool2d(x(2, 3, 7, 8), 3, 2, [0, 1, 2, 1], ceil_mode=True)",
    "F.max_pool3d(x(2, 2, 4, 5, 6), 2, [2, 1, 3], return_mask=True)",
    "F.avg_pool1d(x(3, 7, 11), 3, 2, 1)",
    "F.avg_pool1d(x(3, 7, 6), 3, 2, 1, False, True)",
    "F.avg_pool1d(data(2, 2, 5), 2, 2, 1, ceil_mode=True)",
    "F.avg_pool1d(data(2, 2, 5), 2, 2, 1, False, ceil_mode=True)",
    "F.avg_pool2d(x(2, 5, 7, 8), [3, 2], 2, 'SAME')",
    "F.avg_pool2d(x(2, 7, 8, 3), 3, 2, 1, True, False, data_format='NHWC')",
    "F.avg_pool2d(x(2, 3, 6, 6), 2, divisor_override=3)",
    "F.avg_pool2d(x(2, 3, 6, 6), 3, 2, 1, exclusive=False, divisor_override=2.5)",
    "F.avg_pool3d(x(2, 2, 4, 5, 6), [2, 3, 2], 2, [1, 1, 0])",
    "F.adaptive_avg_pool1d(x(3, 7, 11), 4)",
    "F.adaptive_avg_pool1d(x(2, 2, 3), 7)",
    "F.adaptive_avg_pool2d(x(2, 5, 7, 8), 1)",
    "F.adaptive_avg_pool2d(x(2, 7, 8, 3), [None, 3], 'NHWC')",
    "F.adaptive_avg_pool3d(x(2, 2, 4, 5, 6), [3, 2, 4])",
    "F.adaptive_max_pool1d(x(3, 7, 11), 1)",
    "F.adaptive_max_pool1d(x(2, 2, 3), 5, True)",
    "F.adaptive_max_pool2d(x(2, 5, 7, 8), [3, None], return_mask=True)",
    "F.adaptive_max_pool3d(x(2, 2, 4, 5, 6), 3, True)",
)

test_layers = same_as_paddle(
    "seeded(nn.Conv1D(4, 6, 3, 2, 1, 2, 2))(x(2, 4, 11))",
    "seeded(nn.Conv1d(3, 2, 3, padding='SAME', bias=False, data_format='NLC'))(x(2, 7, 3))",
    "seeded(nn.Conv2D(3, 4, (3, 2), padding=[1, 0], bias_attr=False))(x(2, 3, 5, 6))",
    "seeded(nn.Conv2D(3, 4, 2, dtype='float64'))(input=x(2, 3, 5, 6, dtype='float64'))",
    "seeded(nn.Conv1D(2, 3, 3, padding=2, padding_mode='circular'))(x(2, 2, 5))",
    "seeded(nn.Conv2D(2, 3, 3, padding=1, padding_mode='reflect'))(x(2, 2, 4, 5))",
    "seeded(nn.Conv3D(1, 2, 2, padding=1, padding_mode='replicate'))(x(1, 1, 2, 3, 2))",
    "seeded(nn.Conv3D(2, 2, 2, data_format='NDHWC'))(x(2, 3, 4, 5, 2))",
    "seeded(nn.Conv1DTranspose(4, 2, 3, 2, 1, 1, 2))(x(2, 4, 5))",
    "seeded(nn.Conv3DTranspose(2, 3, 2, 2, 1, 1, 2))(x(1, 2, 3, 3, 3))",
    "seeded(nn.Conv2DTranspose(2, 3, 3, 2, 1, 1, 2))(x(2, 2, 4, 5))",
    "seeded(nn.Conv2DTranspose(2, 3, 3, 2, output_padding=1))(x(2, 2, 4, 5), [9, 12])",
    "seeded(nn.Conv3DTranspose(2, 4, 2, 2, groups=2))(x(1, 2, 2, 3, 2))",
    "nn.MaxPool1D(3, 2, 1, True, True)(x(2, 3, 9))",
    "nn.MaxPool2D(2, ceil_mode=True, data_format='NHWC')(x(2, 5, 5, 3))",
    "nn.MaxPool3D(2, 1)(x(1, 2, 3, 4, 3))",
    "nn.AvgPool1D(3, 2, 1, False)(x(2, 3, 9))",
    "nn.AvgPool2D(3, 2, 1, False, False, 4)(x(2, 3, 5, 5))",
    "nn.AvgPool3D(2, ceil_mode=True)(x(1, 2, 3, 4, 3))",
    "[nn.AdaptiveAvgPool1D(2)(x(2, 3, 5)), nn.AdaptiveMaxPool1D(2, True)(x(2, 3, 5))]",
    "[nn.AdaptiveAvgPool2d(2)(x(2, 3, 5, 4)), nn.AdaptiveMaxPool2D((1, 3))(x(2, 3, 5, 4))]",
    "nn.AdaptiveAvgPool3D(2, 'NDHWC')(x(1, 3, 5, 4, 2))",
    "nn.AdaptiveMaxPool3D(2, return_indices=True)(x(1, 2, 3, 5, 4))",
    """
    layers = nn.Conv2D(64, 256, 3, groups=2), nn.Conv1D(96, 128, 4), nn.Conv2DTranspose(64, 96, 3)
    [
        (repr(layer), list(layer.state_dict()), round(layer.weight.numpy().std(), 2))
        for layer in layers
    ]
    """,
    tolerance=1e-4,
)
