"""The operations on tensors, a family to a file."""
