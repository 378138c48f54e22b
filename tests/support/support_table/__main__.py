"""Writes docs/support.md."""

from . import page

page.PATH.write_text(page.text())
