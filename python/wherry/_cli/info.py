"""`python -m wherry info`: the version, and what the machine offers."""

from .. import _C, __version__, device
from .._core.constants import CUDA, OPENCL
from .._core.places import place_for


def _survey() -> tuple[list[str], list[str]]:
    """Return the devices that can be used, and lines on each GPU's libraries or on its absence."""
    usable, notes = ["cpu"], []
    gpus = [(CUDA, index) for index in range(max(_C.device_count(CUDA), 1))]
    for kind, index in gpus + [(OPENCL, index) for index in range(_C.device_count(OPENCL))]:
        try:
            model = _C.device_name(kind, index)
        except (ValueError, RuntimeError, MemoryError) as error:
            notes.append(f"{'CUDA' if kind == CUDA else 'OpenCL'}: {error}")
            continue
        name = place_for((kind, index)).name
        usable.append(f"{name} ({model})")
        if kind == CUDA:
            nvrtc, cublas = _C.cuda_libraries(index)
            notes += [f"NVRTC of {name}: {nvrtc}", f"cuBLAS of {name}: {cublas}"]
    return usable, notes


def run() -> None:
    print(f"version: {__version__}")
    print(f"instruction set: {_C.isa()}")
    print(f"threads: {_C.get_num_threads()}")
    print(f"BLAS: {_C.blas()}")
    usable, notes = _survey()
    print(f"devices: {', '.join(usable)}", *notes, sep="\n")
    print(f"default device: {device.get_device()}")
