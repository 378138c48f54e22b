"""Writes the first inputs of the fuzzers, from the tests' samples.

PYTHONPATH=tests/support:tests/io python tests/fuzz/_seeds.py FOLDER
"""

import shutil
import sys
from pathlib import Path

import test_edge_list
import test_index_list
import test_libsvm
import test_matrix_market
import test_matrix_market_sizes
from paths import FIXTURES
from programs import building
from support_table import cells, checks

import wherry
from wherry import static

LONGEST = 1000


def write_texts(folder, texts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        content = text.encode() if isinstance(text, str) else text
        if len(content) <= LONGEST:
            (folder / f"seed-{number}").write_bytes(content)


def samples(module):
    return [*module.SAVED.values(), *(case[0] for case in module.WRONG)]


def write_programs(folder):
    """Save a program for each row of the support table, in its last layout that has no gap."""
    folder.mkdir(parents=True, exist_ok=True)
    for fixture in FIXTURES.glob("*.wherry"):
        shutil.copy(fixture, folder)
    with building():  # one without code, and one without inputs
        x = static.data("x", [2])
        static.save_inference_model(folder / "seed-identity", x, x)
        static.save_inference_model(folder / "seed-constant", [], wherry.ones([2]))
    for number, row in enumerate(checks.ROWS):
        for layout in [each for each in row.layouts if not row.gap(each, "float32", "static")][-1:]:
            with building():
                inputs, out = cells.trace(cells.case_of(row, layout, "float32"), layout, "float32")
                static.save_inference_model(folder / f"seed-{number}", inputs, out)


def main(folder):
    commented = [text for text, _ in test_matrix_market_sizes.FITTING]
    write_texts(Path(folder, "matrix_market"), samples(test_matrix_market) + commented)
    write_texts(Path(folder, "libsvm"), samples(test_libsvm))
    write_texts(Path(folder, "edge_list"), samples(test_edge_list))
    write_texts(Path(folder, "index_list"), samples(test_index_list))
    write_programs(Path(folder, "program"))


if __name__ == "__main__":
    main(*sys.argv[1:])
