"""Times Wherry on a GPU beside PyTorch and cuSPARSE."""

import statistics

import torch

import wherry

from . import command, inputs, limits, targets
from .case import WIDTHS, Contender, Setup
from .families import gcn, messages, products, specified
from .peers import cusparse

FAMILIES = {
    "spmm": products.spmm,
    "sddmm": products.sddmm,
    "first": products.first_call,
    "tiny": specified.tiny,
    "unary": specified.unary,
    "mask": specified.mask,
    "index": specified.index,
    "softmax": messages.softmax,
    "send": messages.send_u_recv,
    "gcn": gcn.cases,
}

PASSES, BATCH_SECONDS, MOST_CALLS = 5, 0.003, 200


class Device:
    """A host clock round a batch of calls, between synchronisations; the median pass counts."""

    def __init__(self, place: str) -> None:
        self.place, self.cuda = place, place == "gpu"
        self.absent = {
            "MKL",
            "FBGEMM",
            "SciPy",
            "GraphBLAS",
            "Paddle",
            *["cuSPARSE"] * (not self.cuda),
        }

    def start(self, setup: Setup) -> str:
        torch.set_num_threads(1)  # so that no idle worker spins beside the launching thread
        wherry.set_device(self.place)
        self.limits = limits.measure(setup, self.time)
        hardware = torch.cuda.get_device_name() if self.cuda else "PyTorch on the CPU"
        return (
            f"{hardware}: {self.limits}\nWherry {wherry.__version__} on {wherry.get_device()}, "
            f"PyTorch {torch.__version__}, cuSPARSE {cusparse.version() if self.cuda else 'absent'}"
        )

    def select(self, setup: Setup) -> limits.Limits:
        return self.limits

    def synchronize(self) -> None:
        if self.place != "cpu":
            wherry.device.synchronize()
        if self.cuda:
            torch.cuda.synchronize()

    def batch_size(self, contender: Contender) -> int:
        """Its calls also warm the allocator, and whatever a library keeps from a second use."""
        seconds = contender.batch(1, self.synchronize)
        if seconds < 10 * BATCH_SECONDS:
            seconds = contender.batch(3, self.synchronize)
        return max(1, min(MOST_CALLS, round(BATCH_SECONDS / seconds)))

    def time(self, contenders: list[Contender], brief: bool = False) -> list[float]:
        turns = [(contender, self.batch_size(contender), []) for contender in contenders]
        for number in range(2 if brief else PASSES):
            for contender, calls, times in turns[:: -1 if number % 2 else 1]:
                times.append(contender.batch(calls, self.synchronize))
        return [statistics.median_low(times) for _, _, times in turns]


def main() -> None:
    parser = command.parser("bench.gpu", __doc__, FAMILIES)
    parser.add_argument(
        "--device", default="gpu", help="Wherry's device; beside any but gpu, PyTorch is on the CPU"
    )
    parser.set_defaults(patience=30)
    options = parser.parse_args()
    sizes = ["1e4"] if options.small else ["1e5", "2e6", "2e7"]
    setup = Setup(
        matrices=inputs.generated(sizes) + (() if options.small else inputs.public()),
        large_matrix=f"power-law-{sizes[-1]}",
        side=256 if options.small else 8192,
        nodes=2000 if options.small else 170_000,
        most_work=float("inf"),
        widths=tuple(options.widths or WIDTHS),
        torch_device="cuda" if options.device == "gpu" else "cpu",
    )
    cases = [case for family in command.chosen(options, FAMILIES) for case in family(setup)]
    command.run(options, cases, Device(options.device), targets.GPU)


if __name__ == "__main__":
    main()
