"""Every primitive that a saved program may name is still there, and is described."""

import re
import sys

from paths import ROOT

sys.path.append(str(ROOT / "tools"))
import stored_primitives


def test_no_stored_primitive_has_changed_or_gone():
    stored, registered = stored_primitives.stored(), stored_primitives.registered()
    assert len(stored) >= 152
    assert {name: registered.get(name) for name in stored} == stored


def test_the_list_and_the_manual_are_current():
    assert stored_primitives.registered().keys() == stored_primitives.stored().keys(), (
        "run `make generate`"
    )
    assert stored_primitives.PAGE.read_text() == stored_primitives.page(), "run `make generate`"


def test_the_manual_describes_each_one_once():
    table = stored_primitives.page().partition(stored_primitives.HEADING)[2]
    names = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`[^|]*)\|", table)))
    assert sorted(names) == sorted(stored_primitives.registered()), "write its `Saved:` comment"
