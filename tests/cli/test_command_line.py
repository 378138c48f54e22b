"""`python -m wherry demo | info | run`."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios

import pytest
from command_line import command

import wherry

pytestmark = pytest.mark.process


def test_info_shows_what_the_environment_chose():
    lines = command("info", WHERRY_ISA="baseline", WHERRY_NUM_THREADS="3").stdout.splitlines()
    info = dict(line.split(": ", 1) for line in lines)
    assert info["version"] == wherry.__version__
    assert (info["instruction set"], info["threads"]) == ("baseline", "3")
    assert info["BLAS"] and "cpu" in info["devices"]


def test_an_unknown_instruction_set_is_an_error():
    assert re.search("WHERRY_ISA.*abacus", command("info", status=1, WHERRY_ISA="abacus").stderr)


def test_the_demo_learns_a_generated_graph():
    *_, progress, time, accuracy = command("demo", "--epochs", "60").stdout.splitlines()
    assert re.match(r"epoch +60 +loss", progress)
    assert re.fullmatch(r"time per epoch: [\d.]+ ms", time)
    assert float(re.fullmatch(r"test accuracy: (\d+\.\d)%", accuracy)[1]) > 60


def on_a_terminal(columns, *arguments, term="xterm"):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    line, shown = [sys.executable, "-m", "wherry", *arguments], b""
    with subprocess.Popen(line, stdout=writer, env=os.environ | {"TERM": term}) as process:
        os.close(writer)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while part := os.read(reader, 4096):
                shown += part
    os.close(reader)
    assert process.returncode == 0
    return shown.decode().split("\r\n")


def test_the_demo_draws_a_bar_on_a_terminal_and_lines_in_a_log():
    demo = "demo", "--epochs", "25", "--device", "cpu"
    _, *log, _, accuracy = command(*demo).stdout.splitlines()
    assert [int(line.split()[1]) for line in log] == [*range(2, 25, 2), 25]
    assert on_a_terminal(80, *demo, term="dumb")[1:-3] == log

    _, bar, _, same_accuracy, _ = on_a_terminal(80, *demo)
    _, first, *_, last = bar.replace("\033[K", "").split("\r")
    assert first.startswith(f"epoch  1/25 [#{'.' * 29}]")
    assert last == f"epoch 25/25 [{'#' * 30}]  {log[-1].split(maxsplit=2)[2]}"
    assert same_accuracy == accuracy

    narrow = on_a_terminal(30, *demo)[1].replace("\033[K", "")
    assert narrow.endswith("\repoch 25/25 [#####]") and max(map(len, narrow.split("\r"))) < 30


def test_the_demo_reads_a_folder(shared):
    assert "2708 nodes" in command("demo", shared / "data/graphs/cora", "--epochs", "1").stdout


def test_the_demo_ignores_the_signs_of_weights(tmp_path):
    texts = {"labels": "0 1 0", "train": "0 1", "val": "2", "test": "2"}
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    wherry.io.write_matrix_market(tmp_path / "features.mtx", wherry.eye(3))
    progress = []
    for weight in (5.0, -5.0):
        edges = wherry.sparse.sparse_coo_tensor([[0, 2], [2, 0]], [weight] * 2, [3, 3])
        wherry.io.write_matrix_market(tmp_path / "adjacency.mtx", edges)
        progress.append(command("demo", tmp_path, "--epochs", "1").stdout.splitlines()[1])
    assert progress[0] == progress[1]


def test_the_demo_names_a_missing_file(tmp_path):
    [line] = command("demo", tmp_path, status=1).stderr.splitlines()
    assert str(tmp_path / "adjacency.mtx") in line


@pytest.mark.parametrize("status", [0, 3])
def test_run_resolves_paddle_to_wherry(tmp_path, status):
    (tmp_path / "neighbour.py").write_text("from paddle.nn.functional import relu\n")
    (tmp_path / "script.py").write_text(
        "import sys, paddle.sparse, neighbour, wherry\n"
        "print(__name__, sys.argv[1:], paddle.sparse is wherry.sparse)\n"
        "print(neighbour.relu(paddle.to_tensor([-1, 2])).tolist())\n"
        "sys.exit(int(sys.argv[2]))\n"
    )
    output = command("run", tmp_path / "script.py", "--help", str(status), status=status).stdout
    assert output == f"__main__ ['--help', '{status}'] True\n[0, 2]\n"


def test_run_names_a_missing_script(tmp_path):
    assert "absent.py" in command("run", tmp_path / "absent.py", status=1).stderr
