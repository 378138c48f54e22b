import sys
from pathlib import Path

from wherry import distributed

from . import CHECKS

with (Path(sys.argv[1]) / f"passed-{distributed.get_rank()}").open("w", buffering=1) as passed:
    for name in sys.argv[2:] or CHECKS:
        CHECKS[name](distributed.get_rank(), distributed.get_world_size())
        print(name, file=passed)
