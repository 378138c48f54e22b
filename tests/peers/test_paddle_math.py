"""Activations, elementwise functions and statistics give Paddle's results and gradients."""

from comparison import same_as_paddle

KINKS = "leaf([-30.0, -6, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 20, 30])"
PLAIN = (
    "celu elu selu gelu silu swish mish softplus softsign softshrink hardshrink tanhshrink "
    "hardtanh hardsigmoid hardswish thresholded_relu logsigmoid glu"
)
LAYERS = (
    "LogSoftmax(0) Sigmoid() LogSigmoid() Tanh() ELU(0.5) CELU(2.0) SELU(1.5,2.0) GELU() "
    "GELU(True) GELU('tanh') GELU('none') Silu() SiLU() Swish() Mish() Softplus(2,1) Softsign() "
    "Softshrink(1.0) Hardshrink(1.0) Tanhshrink() Hardtanh(0.5,1.5) Hardsigmoid() Hardswish() "
    "ThresholdedReLU(0.5,2.0) Maxout(2) Maxout(3,-1) GLU(1) Softmax2D()"
)
IN_PLACE = "relu_ elu_ leaky_relu_ hardtanh_ thresholded_relu_ tanh_ softmax_"

test_activations = same_as_paddle(
    *(f"F.{name}({KINKS})" for name in PLAIN.split()),
    *(f"nn.{layer}(x(2, 4, 1, 3))" for layer in LAYERS.split()),
    *(f"a = x(2, 3) * 1; F.{name}(a) is a, a" for name in IN_PLACE.split()),
    "a = data(5); F.silu(a, inplace=True) is a, a",
    f"F.gelu({KINKS}, approximate=True)",
    "F.hardsigmoid(x(9), 0.4, 0.3)",
    f"F.prelu({KINKS}, x(1))",
    "F.prelu(x(2, 3, 4), x(3))",
    "F.prelu(x(2, 4, 2, 3), x(3), 'NHWC')",
    "seeded(nn.PReLU(3))(x(2, 3))",
    "nn.PReLU(2, 0.5).state_dict()",
    f"F.rrelu({KINKS}, training=False)",
    "layer = nn.RReLU(0.1, 0.5); layer.eval(); layer(x(7))",
    "F.maxout(leaf(np.ones([1, 4, 1, 1], 'float32')), 2)",
    "F.swiglu(x(2, 6)), F.swiglu(x(2, 3), x(2, 3))",
    "F.gumbel_softmax(data(4, 3), 0.5, True, 0).sum(0)",
    "F.softmax(x(2, 3), dtype='float64'), F.log_softmax(x(2, 3), 0, 'float64')",
)

SPECIAL = "paddle.to_tensor([np.nan, np.inf, -np.inf, 0.0, -2.0, 1.0])"
PAIRS = "leaf([1.0, 0, 0, -1, 2, -3]), leaf([1.0, 2, -1, -1, 0, 2])"
BITS = (
    "paddle.to_tensor([-8, -8, -8, -8, 8, 9], '{0}'), paddle.to_tensor([0, 1, -1, 70, 2, 7], '{0}')"
)

test_elementwise = same_as_paddle(
    *(f"paddle.{name}(x(9, low=0.1, high=0.9))" for name in ("acos", "log2", "log10", "logit")),
    *(
        f"paddle.{name}(x(9))"
        for name in ("trunc", "frac", "sinc", "stanh", "negative", "positive", "sgn", "angle")
    ),
    *(
        f"paddle.{name}({SPECIAL})"
        for name in ("nan_to_num", "isposinf", "isneginf", "isreal", "trunc", "round")
    ),
    *(
        f"paddle.{name}({operands})"
        for name in ("atan2", "hypot", "copysign", "fmax", "fmin", "logaddexp", "heaviside")
        for operands in (PAIRS, "x(2, 3), x(2, 3)", "data(2, 1), data(3)", "ints(5, 6), ints(5, 6)")
    ),
    *(
        f"paddle.bitwise_{side}_shift({BITS.format(dtype)}, {arithmetic})"
        for side in ("left", "right")
        for dtype in ("int8", "int32", "int64")
        for arithmetic in (True, False)
    ),
    "paddle.acosh(x(9, low=1.1, high=9))",
    "paddle.erfinv(x(30, low=-0.99, high=0.99)), paddle.erfinv(paddle.to_tensor([-1.0, 0, 1]))",
    "a, b = ints(99, 5) - 50, ints(5, 5); a << b, a >> b, a << 2, 64 >> b",
    "a = data(6, low=0.1, high=0.9); a.logit_().frac_().round_(2).lerp_(data(6), 0.5) is a, a",
    "paddle.lgamma(x(40, low=-5, high=30))",
    "paddle.digamma(x(40, low=-5, high=30, dtype='float64'))",
    "paddle.round(leaf([0.5, 1.5, 2.5, -0.5, -1.5]))",
    "paddle.round(x(9), 2), paddle.round(x(9) * 100, -1), paddle.round(ints(99, 4), -1)",
    "paddle.signbit(paddle.to_tensor([-0.0, 0.0, -1.0, 2.0]))",
    "paddle.copysign(x(5), -1.0)",
    "paddle.fmax(leaf([np.nan, 1.0]), leaf([2.0, np.nan]))",
    "paddle.logit(leaf([0.1, 0.25, 0.5, 0.75, 2.0]), 0.25)",
    f"paddle.nan_to_num(leaf({SPECIAL}), 1.0, 2.0, 3.0)",
    "paddle.lerp(x(2, 3), x(3), 0.3), paddle.lerp(x(2, 3), x(3), data(2, 1))",
    "paddle.mod(data(6), data(6)), paddle.floor_mod(ints(9, 4), ints(3, 4) + 1)",
    "z = paddle.complex(x(2, 3), x(3)); z, paddle.angle(z), paddle.as_real(z)",
    "paddle.as_complex(data(3, 2, dtype='float64')), paddle.polar(data(3, low=0), data(3))",
)

REDUCTIONS = "amax amin prod var std logsumexp nansum nanmean count_nonzero median nanmedian"
HOLES = "leaf([[1.0, np.nan, 3, 7], [2, 5, 4, 0]])"
ZEROS = "leaf([[2.0, 0, 3, 4], [0, 5, 0, 2], [1, 2, 3, -4]])"

test_statistics = same_as_paddle(
    *(
        f"paddle.{name}(x(2, 3, 4){options})"
        for name in REDUCTIONS.split()
        for options in ("", ", keepdim=True", ", 1", ", -1, keepdim=True", ", [0, 2]")
        if (name, options) != ("median", ", [0, 2]")
    ),
    *(f"paddle.{name}(x())" for name in ("prod", "logsumexp", "median", "amax", "nanmean")),
    *(f"paddle.{name}({HOLES}, 1)" for name in ("nansum", "nanmean", "nanmedian")),
    f"paddle.median({HOLES}.detach(), 1), paddle.quantile({HOLES}.detach(), 0.3, 1)",
    f"paddle.nanquantile({HOLES}.detach(), 0.3, 1)",
    "paddle.amax(leaf([1.0, 1, 0])), paddle.median(leaf([3.0, 1, 1, 1, 0, 5]))",
    "paddle.median(x(3, 4), 1, mode='min'), paddle.median(x(4), mode='min')",
    "paddle.nanmedian(x(3, 4), 1, True, 'min'), paddle.median(ints(9, 6))",
    "paddle.var(x(3, 4), 1, False), paddle.std(x(3, 4), 0, False), paddle.var(x(5), correction=2)",
    "paddle.logsumexp(x(3, 4) * 500, 1)",
    "paddle.prod(ints(4, 5, dtype='int32') + 1), paddle.prod(x(3), dtype='float64')",
    "paddle.prod(data(0, 3), 0), paddle.nansum(data(3), dtype='float64')",
    f"paddle.cumprod({ZEROS}, 1), paddle.cumprod(x(7, 2), 0), paddle.cumprod(ints(4, 5), 0)",
    "paddle.cumprod(x(2, 3))",
    "paddle.logcumsumexp(x(2, 7), 1), paddle.logcumsumexp(x(2, 3))",
    *(
        f"paddle.{name}({operands})"
        for name in ("cummax", "cummin")
        for operands in ("x(3, 7), 1", "data(2, 3)", f"{ZEROS}, 0, 'int32'", f"{HOLES}, -1")
    ),
    *(
        f"paddle.quantile(x(3, 6), {options})"
        for options in ("0.3", "[0.3]", "[0, 0.5, 1], 1", "[0.2, 0.7], [0, 1], True")
    ),
    "paddle.quantile(data(3, 6), paddle.to_tensor([0.25, 0.5]), 0)",
    *(
        f"paddle.quantile(x(3, 6), [0.25, 0.5, 0.75], 1, interpolation='{how}')"
        for how in ("lower", "higher", "midpoint", "nearest")
    ),
    "paddle.diff(x(3, 5)), paddle.diff(x(3, 5), 2, 0, x(1, 5), x(2, 5)), paddle.diff(data(6) > 0)",
    *(
        f"paddle.{name}(x(3, 4){options})"
        for name in ("trapezoid", "cumulative_trapezoid")
        for options in ("", ", dx=0.5", ", x(3), axis=0", ", x(3, 4)")
    ),
)
