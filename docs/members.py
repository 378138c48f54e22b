"""The reference's directive, `members`: a table of a module's names, and then their docstrings.

Its argument is a public module. Its content chooses among the module's names: each word is a name,
or a file of the package that defines some. With no content it takes them all. A public function
or class that no page takes fails the build.
"""

import inspect
import operator
import re
import sys
import textwrap
from pathlib import Path

from docutils import nodes
from docutils.parsers.rst import Parser
from sphinx.util import logging
from sphinx.util.docutils import LoggingReporter, SphinxDirective, new_document

import wherry

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from public_names import public_names

PACKAGE = Path(wherry.__file__).parent
CLASSES = {item for item in public_names().values() if inspect.isclass(item)}
documented = set()


def names_of(word):
    if not word.endswith(".py"):
        return [word]
    return re.findall(r"(?m)^(?:def |class )?(\w+)(?:[(:]| =)", (PACKAGE / word).read_text())


def row(name, item):
    summary = " ".join(inspect.getdoc(item).partition("\n\n")[0].split())
    return f"   * - :py:obj:`{name}`\n     - {summary}"


def entry(name, item):
    if not inspect.isclass(item):
        return f".. autofunction:: {name}\n"
    if item.__name__ != name == item.__qualname__:  # autodoc would call it an alias of itself
        return f".. py:class:: {name}\n\n{textwrap.indent(inspect.getdoc(item), '   ')}\n"
    # What a class inherits from a private base is shown as its own, unless a public base shows it.
    public = filter(is_described_elsewhere, item.__mro__[1:])
    shown = sorted({ancestor.__name__ for base in public for ancestor in base.__mro__})
    return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {', '.join(shown)}\n"


def is_described_elsewhere(base):
    return base in CLASSES or not base.__module__.startswith("wherry")


class Members(SphinxDirective):
    required_arguments, has_content = 1, True

    def run(self):
        [path] = self.arguments
        module = operator.attrgetter(path.partition(".")[2])(wherry) if "." in path else wherry
        words = " ".join(self.content).split()
        if unknown := {word for word in words if not word.endswith(".py")} - {*module.__all__}:
            raise self.error(f"{path} lacks {sorted(unknown)}")
        chosen = {name for word in words for name in names_of(word)} or module.__all__
        names = sorted({*chosen} & {*module.__all__}, key=str.lower)
        items = {name: item for name in names if callable(item := getattr(module, name))}
        documented.update(map(id, items.values()))

        lines = [f".. currentmodule:: {path}\n", ".. list-table::\n   :width: 100%\n"]
        lines += [*map(row, items, items.values()), "", *map(entry, items, items.values())]
        # Docstrings are reStructuredText, whatever the page is.
        document = new_document(self.env.docname, self.state.document.settings)
        document.reporter = LoggingReporter.from_reporter(document.reporter)
        Parser().parse("\n".join(lines), document)
        return [nodes.container("", *document.children)]


def skip_functions(app, kind, name, item, skip, options):
    """Tensor's methods that are functions of `wherry` are described as functions."""
    return skip or getattr(wherry, name, None) is item


def require_every_name(app, env):
    for name, item in public_names().items():
        if callable(item) and id(item) not in documented:
            logging.getLogger(__name__).warning(f"{name} is on no page of docs/reference")


def setup(app):
    app.add_directive("members", Members)
    app.connect("autodoc-skip-member", skip_functions)
    app.connect("env-check-consistency", require_every_name)
