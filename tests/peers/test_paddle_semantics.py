"""Calls that once gave another answer than Paddle's."""

from comparison import same_as_paddle

test_calls = same_as_paddle(
    "paddle.erf(x(5))",
    "F.layer_norm(x(2, 3, 4), [3, 4], x(12), x(12))",
    "seeded(nn.LayerNorm(5))(x(2, 5))",
)
