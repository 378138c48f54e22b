"""Weight decay, for an optimizer's `weight_decay` or the `regularizer` of a `ParamAttr`."""

__all__ = ["L1Decay", "L2Decay"]


class L1Decay:
    """Adds `coeff * sign(w)` to the gradient of a parameter `w`.

    That is the gradient of a penalty of `coeff * sum(abs(w))`, which pulls every element towards 0
    by the same amount.

    Args:
        coeff: The weight of the penalty.

    Examples:
        >>> w = wherry.nn.Parameter([4.0, -2.0])
        >>> optimizer = wherry.optimizer.SGD(1.0, [w], weight_decay=wherry.regularizer.L1Decay(0.5))
        >>> w.backward(wherry.zeros([2]))
        >>> optimizer.step()
        >>> w.tolist()
        [3.5, -1.5]
    """

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)


class L2Decay:
    """Adds `coeff * w` to the gradient of a parameter `w`.

    That is the gradient of a penalty of `coeff * sum(w**2) / 2`. As an optimizer's `weight_decay`
    it means the same as the number `coeff`.

    Args:
        coeff: The weight of the penalty.

    Examples:
        >>> w = wherry.nn.Parameter([4.0, -2.0])
        >>> optimizer = wherry.optimizer.SGD(1.0, [w], weight_decay=wherry.regularizer.L2Decay(0.5))
        >>> w.backward(wherry.zeros([2]))
        >>> optimizer.step()
        >>> w.tolist()
        [2.0, -1.0]
    """

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __float__(self) -> float:
        return float(self._coeff)
