"""The release of Paddle whose API and answers Wherry follows."""

from . import _pickling

__all__ = ["full_version", "major", "minor", "patch"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")

_pickling.publish(__name__)
