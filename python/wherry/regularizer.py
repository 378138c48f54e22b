"""Weight decay."""

__all__ = ["L2Decay"]


class L2Decay:
    """Adds `coeff` times the parameter to its gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __float__(self) -> float:
        return float(self._coeff)
