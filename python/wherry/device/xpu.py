"""The OpenCL devices. Without `device`, a function means the current one, or else this rank's."""

from .._core.constants import OPENCL
from ._family import Family

__all__ = [
    "device_count",
    "empty_cache",
    "get_device_name",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]

_family = Family(OPENCL)
device_count = _family.device_count
empty_cache = _family.empty_cache
get_device_name = _family.get_device_name
max_memory_allocated = _family.max_memory_allocated
memory_allocated = _family.memory_allocated
memory_reserved = _family.memory_reserved
synchronize = _family.synchronize
