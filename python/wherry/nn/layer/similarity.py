"""Scores of pairs of vectors, as layers."""

from __future__ import annotations

from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased
from .. import functional
from .base import Layer


class CosineSimilarity(Layer):
    """The cosine of the angle between two vectors, `x1 . x2 / max(|x1| * |x2|, eps)`.

    Called as `layer(x1, x2)`. The two broadcast, and the result has their shape without `axis`.

    Args:
        axis: The axis along which the vectors lie.
        eps: Keeps the divisor above 0.

    Examples:
        >>> x1, x2 = wherry.to_tensor([[1.0, 0.0]]), wherry.to_tensor([[2.0, 0.0], [3.0, 4.0]])
        >>> wherry.nn.CosineSimilarity()(x1, x2).numpy().round(2)
        array([1. , 0.6], dtype=float32)
    """

    @aliased
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__()
        self._axis, self._eps = axis, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.cosine_similarity(x1, x2, self._axis, self._eps)

    def extra_repr(self) -> str:
        return f"axis={self._axis}, eps={self._eps}"


class PairwiseDistance(Layer):
    """The p-norm of `x - y + epsilon` along the last axis.

    Called as `layer(x, y)`, it takes two of [..., width] and returns [...].

    Args:
        p: The order of the norm; 2 is the Euclidean distance.
        epsilon: Is added to each difference.
        keepdim: Whether the result keeps the last axis, with size 1.

    Examples:
        >>> x = wherry.to_tensor([[3.0, 4.0], [0.0, 1.0]])
        >>> wherry.nn.PairwiseDistance()(x, wherry.zeros([2, 2])).numpy().round(2)
        array([5., 1.], dtype=float32)
    """

    @aliased
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.p, self.epsilon, self.keepdim = p, epsilon, keepdim

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class Bilinear(Layer):
    """Scores pairs of vectors by `y[n, k] = x1[n] @ weight[k] @ x2[n] + bias[0, k]`.

    Called as `layer(x1, x2)`, with [batch, in1_features] and [batch, in2_features], it returns
    [batch, out_features]. `weight` is [out_features, in1_features, in2_features].

    Args:
        in1_features, in2_features: The widths of `x1` and `x2`.
        out_features: The number of scores for each pair.
        weight_attr, bias_attr: As in `Linear`.

    Examples:
        >>> identity = wherry.nn.initializer.Assign(wherry.eye(2))
        >>> dot = wherry.nn.Bilinear(2, 2, 1, weight_attr=identity)
        >>> dot(wherry.to_tensor([[1.0, 2.0]]), wherry.to_tensor([[10.0, 100.0]])).tolist()
        [[210.0]]
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        out, in1, in2 = self.weight.shape
        dtype = str(self.weight.dtype).rpartition(".")[2]
        return f"in1_features={in1}, in2_features={in2}, out_features={out}, dtype={dtype}"
