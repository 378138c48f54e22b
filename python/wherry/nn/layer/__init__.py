"""The layers, a subject to a file."""
