"""Normal distributions and linear resampling."""

from comparison import same_as_paddle

NORMAL = "D = paddle.distribution; p = D.Normal(x(2, 3), x(2, 3, low=0.5))\n"

test_normal = same_as_paddle(
    *(
        NORMAL + case
        for case in (
            "p.mean, p.variance, p.entropy(), p.batch_shape, p.event_shape",
            "p.log_prob(x(4, 2, 3)), p.prob(x(3)), p.probs(x(2, 3))",
            "p.log_prob(data(3, dtype='float64'))",
            "q = D.Normal(x(3), x(3, low=0.5)); p.kl_divergence(q), D.kl_divergence(q, p)",
            "[(list(y.shape), y.stop_gradient) for y in (p.sample([4]), p.rsample([4, 1]))]",
            "D.Normal(0, 2).log_prob(x(3)), D.Normal([0.0, 1], [1.0, 2]).entropy()",
            "D.Normal(np.zeros(2), np.ones(2)).entropy()",
        )
    )
)

test_interpolate = same_as_paddle(
    *(
        f"F.interpolate(x(2, 3, 5), {length}, mode='linear', {options})"
        for length in ("[8]", "[3]", "None, 1.5", "None, [0.5]", "paddle.to_tensor([7])")
        for options in ("", "align_corners=True", "align_mode=1", "data_format='NWC'")
        if (length, options) != ("None, [0.5]", "data_format='NWC'")
    ),
    "F.interpolate(x(2, 3, 5), None, 1.5, 'linear', recompute_scale_factor=True)",
    # At this length Paddle's gradient is not that of its result.
    "F.interpolate(data(2, 3, 5), [1], mode='linear')",
    "F.interpolate(x(2, 3, 5), [1], mode='linear', align_corners=True)",
    "F.interpolate(x(2, 3, 1), [4], mode='linear')",
)
