"""`python -m wherry info`: the version, and what the machine offers."""

from .. import _C, __version__, device


def run() -> None:
    print(f"version: {__version__}")
    print(f"instruction set: {_C.isa()}")
    print(f"threads: {_C.get_num_threads()}")
    print(f"BLAS: {_C.blas()}")
    others = [f"{name} ({device.get_device_name(name)})" for name in device.get_available_device()]
    print(f"devices: {', '.join(['cpu', *others])}")
    print(f"default device: {device.get_device()}")
