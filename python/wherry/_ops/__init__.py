"""The operations on tensors, a family to a file.

A family's public functions are those of `wherry`, except the ones in its `NOT_EXPORTED`. Those that
take a tensor first are also methods of `Tensor`, except the ones in its `NOT_METHODS`. After adding
one, run `make generate`.
"""
