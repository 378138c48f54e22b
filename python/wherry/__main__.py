"""The command line: `python -m wherry demo | info | run | show`."""

import argparse
import os
import sys

from ._cli import info, show
from ._cli.demo import command as demo
from ._paddle import runner


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m wherry")
    commands = parser.add_subparsers(dest="command", required=True)
    demo.add_arguments(commands.add_parser("demo", help="train a two-layer GCN"))
    commands.add_parser(
        "info", help="print the version, instruction set, threads, BLAS and devices"
    )
    run = commands.add_parser("run", help="run a Paddle script with paddle resolved to Wherry")
    run.add_argument("script")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    describe = commands.add_parser("show", help="describe a file's matrix, and draw its pattern")
    describe.add_argument("file", help="Matrix Market, an edge list, or what wherry.load opens")
    describe.add_argument("--png", metavar="OUT", help="write the picture here, instead of as text")
    describe.add_argument("--key", help="which matrix, in a file of several tensors")
    describe.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether an edge list has one"
    )
    for kind in "bipartite", "undirected":
        describe.add_argument(
            f"--{kind}", action=argparse.BooleanOptionalAction, help="whether an edge list is so"
        )
    describe.add_argument(
        "--columns", type=int, nargs="+", help="an edge list's source, target and weight, from 0"
    )
    return parser


def main() -> None:
    options = _parser().parse_args()
    if options.command == "run":
        if not os.path.exists(options.script):
            sys.exit(f"wherry run: there is no file {options.script!r}")
        runner.run(options.script, options.arguments)
        return
    try:
        if options.command == "demo":
            demo.run(options)
        elif options.command == "show":
            names = "header", "columns", "bipartite", "undirected"
            given = {name: getattr(options, name) for name in names}
            show.show(options.file, options.png, options.key, **given)
        else:
            info.run()
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)  # as a shell reports SIGPIPE
    except (OSError, ValueError, MemoryError, ImportError) as error:
        sys.exit(f"wherry {options.command}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # as a shell reports Ctrl-C


if __name__ == "__main__":
    main()
