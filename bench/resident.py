"""This process's resident memory, in bytes."""

import ctypes
import re
from pathlib import Path

# Where memory is measured the peers do without huge pages, which would add to theirs.
USUAL_PAGES = {"GLIBC_TUNABLES": "", "THP_MEM_ALLOC_ENABLE": "0"}


def status(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def now() -> int:
    return status("VmRSS")


def trim() -> None:
    """Gives back what glibc has kept of freed memory."""
    ctypes.CDLL(None).malloc_trim(0)


def restart() -> int:
    """Forgets the peak so far, and returns what is in use."""
    trim()
    Path("/proc/self/clear_refs").write_text("5")
    return now()


def peak() -> int:
    return status("VmHWM")
