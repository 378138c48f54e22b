"""The commands of `python -m wherry`."""
