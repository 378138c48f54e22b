"""The tutorial on porting holds with weights that the real Paddle and PyG have just saved."""

import sys

import numpy as np
import pytest
from manual import PAGES, TUTORIALS, blocks_of, check_other_scripts, check_script
from numpy.testing import assert_allclose

PAGE = TUTORIALS / "porting.md"


@pytest.fixture(scope="module")
def saved(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("porting")
    check_other_scripts(PAGE, "paddle", paddle_python, folder=folder)
    check_other_scripts(PAGE, "pyg", sys.executable, folder=folder)
    return folder


def test_wherry_gives_the_outputs_of_both(saved):
    check_script(PAGE, saved)


def test_the_file_beside_the_page_is_what_its_script_writes(saved):
    with np.load(saved / "pyg.npz") as fresh, np.load(TUTORIALS / "pyg.npz") as stored:
        assert stored.files == fresh.files
        for name in fresh:
            assert_allclose(stored[name], fresh[name], atol=1e-3, err_msg=name)


def test_no_other_page_has_a_script_for_either():
    assert [page for page in PAGES if blocks_of(page, "python .+")] == [PAGE]
