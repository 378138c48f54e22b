"""What is timed, and what comes of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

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
    shapes: tuple[tuple[int, int], ...] = ((50_000, 128),)  # rows and width of ordinary operations
    dtype: str = "float32"
    threads: int = 0  # 0 on a device
    torch_device: str = "cpu"


@dataclass
class Contender:
    """One library's way to do a case. Only `run` is timed.

    With `prepare`, each call is `run(prepare())`, so that it meets an operand that no earlier call
    has left anything on. `answer` turns a call's result into what is compared.
    """

    run: Callable[..., object] = lambda: None
    prepare: Callable[[], object] | None = None
    answer: Callable[[object], object] = lambda result: result
    enter: Callable[[], object] = lambda: None  # changes settings, before each batch of calls
    measure: Callable[[], float] | None = None  # gives the figure, if timing `run` here does not
    weight: float = 1  # multiplies the figure
    note: str = ""  # is printed under the figures

    def call(self) -> object:
        self.enter()
        return self.run(self.prepare()) if self.prepare else self.run()

    def batch(self, calls: int, synchronize: Callable[[], None] = lambda: None) -> float:
        """Seconds for a call, as the mean of that many in a row."""
        self.enter()
        run, prepare = self.run, self.prepare
        arguments = [(prepare(),) if prepare else () for _ in range(calls)]
        synchronize()
        start = time.perf_counter()
        for argument in arguments:
            run(*argument)
        synchronize()
        return (time.perf_counter() - start) / calls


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
    tolerance: float | None = 2e-4  # of the answer's largest element; None if the work differs
    unit: str = "s"
    new_process: bool = False  # free of the memory that the libraries kept from earlier cases

    def result(self, **findings) -> "Result":
        setting = self.width, self.setup.dtype, self.setup.threads, self.unit
        return Result(self.work, self.input, *setting, **findings)


@dataclass
class Result:
    work: str
    input: str
    width: int
    dtype: str
    threads: int
    unit: str
    figures: dict[str, float] = field(default_factory=dict)  # by library, Wherry's first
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
