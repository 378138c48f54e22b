"""Weight decay."""

__all__ = ["L1Decay", "L2Decay"]


class L1Decay:
    """Adds `coeff` times the parameter's sign to its gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)


class L2Decay:
    """Adds `coeff` times the parameter to its gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __float__(self) -> float:
        return float(self._coeff)
