"""Tensors, dtypes, devices and modes."""
