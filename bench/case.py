"""What is timed, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch

WIDTHS = (1, 7, 16, 64, 100, 256)


@dataclass(frozen=True)
class Setup:
    """Where the families run, and on what."""

    matrices: tuple[str, ...]
    large_matrix: str
    side: int  # of a large dense matrix
    nodes: int  # of the large graph
    most_work: float  # entries times width; larger products are left out
    widths: tuple[int, ...] = WIDTHS
    dtype: str = "float32"
    threads: int = 0  # 0 on a device
    torch_device: str = "cpu"


@dataclass
class Contender:
    """One library's way to do a case. Only `run` is timed.

    With `prepare`, each call is `run(prepare())`, so that it meets an operand that no earlier call
    has left anything on. `answer` turns a call's result into what is compared.
    """

    run: Callable[..., object]
    prepare: Callable[[], object] | None = None
    answer: Callable[[object], object] = lambda result: result

    def call(self) -> object:
        return self.run(self.prepare()) if self.prepare else self.run()


@dataclass
class Case:
    """One line of output. Listing cases computes nothing: `operands` and `makers` run later.

    Each maker turns the operands into a contender. The first is the one that the others are
    measured against. Of those named "library: variant", the fastest right one stands for the
    library. `cost` gives the operations that the work needs, and the fewest bytes it can move.
    """

    work: str
    input: str
    setup: Setup
    operands: Callable[[], tuple]
    makers: dict[str, Callable[..., Contender]]
    width: int = 0
    cost: Callable[..., tuple[float, float]] | None = None
    tolerance: float = 2e-4  # as a share of the answer's largest element

    def matches(self, patterns: list[str]) -> bool:
        return any(fnmatch(self.input, f"*{pattern}*") for pattern in patterns)

    def result(self, **findings) -> "Result":
        setup = self.setup
        return Result(self.work, self.input, self.width, setup.dtype, setup.threads, **findings)


@dataclass
class Result:
    work: str
    input: str
    width: int
    dtype: str
    threads: int
    figures: dict[str, float] = field(default_factory=dict)  # by library, Wherry's first
    unit: str = "s"
    variants: dict[str, str] = field(default_factory=dict)
    share: float | None = None  # the least time that the machine's limits allow, over Wherry's
    notes: list[str] = field(default_factory=list)
    error: str = ""

    def ratio(self, peers: tuple[str, ...] = ()) -> float | None:
        """The best figure of `peers`, or of all the peers, over Wherry's."""
        if not self.figures:
            return None
        (_, ours), *others = self.figures.items()
        theirs = [figure for name, figure in others if not peers or name in peers]
        return min(theirs) / ours if theirs else None
