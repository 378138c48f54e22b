"""Sphinx's settings. The site's root is the repository's, so the pages' own links work in it."""

import re
import shutil
import sys
from pathlib import Path

import wherry

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "Wherry"
release = wherry.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "examples/README.md"]
exclude_patterns = [".*", "build", "dist"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "members"]

myst_heading_anchors = 4
smartquotes_action = "D"
default_role = "code"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path, html_css_files = ["style"], ["wide.css"]
html_copy_source = html_show_copyright = False


def add_sidebar(app, page, source):
    """The sidebar follows the README's tables of pages, and the reference's own index."""
    if page == root_doc:
        _, *parts = re.split(r"(?m)^### (.*)\n", source[0].partition("\n## Manual\n")[2])
        groups = zip(parts[::2], parts[1::2], strict=True)
    elif page == "docs/api":
        groups = [("", source[0])]
    else:
        return
    for caption, text in groups:
        links = re.findall(r"(?m)^\| \[(.*?)\]\((.*?)\.md\)", text)
        entries = [f"{title} <{path}>" for title, path in links]
        options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
        source[0] += "\n".join(["\n```{toctree}", *options, "", *entries, "```\n"])


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_index)
