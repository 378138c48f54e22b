"""`python -m wherry show`."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from pictures import decoded

import wherry
from wherry import __main__ as command_line
from wherry import sparse

pytestmark = pytest.mark.numpy


@pytest.fixture
def show(capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wherry", "show", *map(str, arguments)])
        command_line.main()
        return capsys.readouterr().out

    return run


def test_show_describes_and_draws(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text(
        "%%MatrixMarket matrix coordinate real general\n4 4 5\n1 1 1\n1 2 1\n2 1 1\n1 4 2\n1 4 2\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "wherry", "show", path],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    assert done.stdout.splitlines()[1:] == [
        "  size:       4 x 4, float64",
        "  entries:    4 (25% full), summed from 5; 1 on the diagonal",
        "  bandwidth:  3",
        "  pattern:    not symmetric; 2 of the 3 entries off the diagonal are mirrored",
        "  values:     not symmetric",
        "  per row:    min 0, median 0.5, mean 1, max 3; 2 empty",
        "  per column: min 0, median 1, mean 1, max 2; 1 empty",
        "+--------+",
        "|####  ##|",
        "|##      |",
        "|        |",
        "|        |",
        "+--------+",
    ]


@pytest.mark.parametrize(
    ("dense", "fact"),
    [
        ([[np.nan, 2], [2, 0]], "values:     symmetric"),
        ([[0, 2], [-2, 0]], "values:     skew-symmetric"),
        ([[1, 2j], [-2j, 0]], "values:     hermitian"),
        ([[1, 2], [3, 0]], "pattern:    symmetric\n  values:     not symmetric"),
        ([[1, 2, 3]], "not square"),
        ([[0, 0], [0, 0]], "max 0; 2 empty"),
    ],
)
def test_show_finds_symmetries(show, tmp_path, dense, fact):
    scipy.io.mmwrite(tmp_path / "a.mtx", sp.coo_array(np.array(dense)), symmetry="general")
    assert fact in show(tmp_path / "a.mtx")


def test_show_tells_formats_by_their_content(show, tmp_path):
    dense = np.array([[0, 1.0, 0], [0, 0, 2], [3, 4, 0]])
    scipy.io.mmwrite(tmp_path / "a.mtx", sp.coo_array(dense))
    sp.save_npz(tmp_path / "a.npz", sp.csc_array(dense))
    wherry.save(wherry.to_tensor(dense), tmp_path / "a.safetensors")
    contents = [path.read_bytes() for path in sorted(tmp_path.iterdir())]
    contents += [gzip.compress(contents[0]), b"# edges\n0 1\n1 2\n2 0\n2 1\n"]
    for content in contents:
        (tmp_path / "file").write_bytes(content)
        assert "3 x 3" in show(tmp_path / "file", "--png", tmp_path / "out.png")
        pixels = decoded((tmp_path / "out.png").read_bytes())
        assert_array_equal(pixels[60::133, 60::133] < 255, dense != 0)


def test_show_renumbers_named_nodes_and_says_so(show, tmp_path):
    (tmp_path / "a.csv").write_text("source,target\nann,bo\nbo,cy\n")
    text = show(tmp_path / "a.csv")
    assert "renumbered" in text and "3 x 3" in text
    (tmp_path / "b.txt").write_text("0 1\n2\n")
    with pytest.raises(SystemExit, match="line 2"):
        show(tmp_path / "b.txt")


def test_show_has_the_options_that_its_errors_advise(show, tmp_path):
    (path := tmp_path / "a.csv").write_text("u,v,how,note\nann,bo,x,y\n")
    with pytest.raises(SystemExit, match="pass --header or --no-header"):
        show(path, "--columns", 0, 1)
    with pytest.raises(SystemExit, match="choose with --columns SOURCE"):
        show(path, "--header")
    assert "2 x 2" in show(path, "--header", "--columns", 0, 1)
    assert "4 x 4" in show(path, "--no-header", "--columns", 0, 1)


def test_show_draws_ratings_with_the_flag_that_it_advises(show, tmp_path):
    (path := tmp_path / "u.data").write_text("1\t2\t5\t880000000\n2\t9\t3\t880000060\n")
    with pytest.raises(SystemExit, match=r"pass --bipartite; .* --columns 0 1 2$"):
        show(path)
    assert "3 x 10" in show(path, "--bipartite")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0", "a PNG image"),
        (b"%PDF-1.7\n1 0 obj\n", "a PDF document"),
        (b"\x89HDF\r\n\x1a\n\0", "an HDF5 file"),
        (b"\x89WHERRY\n\1\0", "a saved program"),
        (b'<?xml version="1.0"?>\n<graphml>\n', "a GraphML file"),
        (b'{"nodes": [1, 2],\n"links": []}', "a JSON file"),
        (b'Creator "x"\ngraph\n[\n node [\n', "a GML file"),
        (b'*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', "a Pajek file"),
        (gzip.compress(b"c roads\np sp 2 1\na 1 2 7\n"), "a DIMACS file"),
        (bytes(range(100)), "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_show_names_the_kind_of_a_file_that_it_cannot_draw(show, tmp_path, content, kind):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(SystemExit, match=f"file' is {kind}"):
        show(tmp_path / "file")


def test_show_is_quiet_on_a_closed_pipe(tmp_path):
    (tmp_path / "a.txt").write_text("0 1\n")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "wherry", "show", tmp_path / "a.txt"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_show_chooses_among_several_tensors(show, tmp_path):
    path = tmp_path / "state"
    huge = sparse.sparse_coo_tensor([[5], [2**39]], [1.0], [2**40, 2**40])
    wherry.save({"bias": wherry.ones([2]), "w": wherry.ones([2, 3]), "graph": huge}, path)
    text = show(path)
    assert "bias: [2]" in text and f"max 1; {2**40 - 1:,} empty" in text
    assert "2 x 3" in show(path, "--key", "w")
    with pytest.raises(SystemExit, match="wherry show: .*no matrix 'bias'"):
        show(path, "--key", "bias")
    with pytest.raises(SystemExit, match="wherry show: .*absent"):
        show(tmp_path / "absent")
