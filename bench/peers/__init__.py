"""The peers that have to be called through more than a line of Python."""
