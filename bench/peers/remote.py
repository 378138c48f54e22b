"""A peer in a process and an environment of its own, which takes its turns between the others'."""

import ctypes
import signal
import subprocess
import sys
from functools import cached_property
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from .. import turns

PR_SET_PDEATHSIG = 1


class Client:
    """Starts `module`, which calls `serve`, at the first request and again after a failure."""

    def __init__(self, home: Path, module: str, patience: float) -> None:
        self.command, self.patience = [home / "bin/python", "-W", "ignore", "-m", module], patience

    @cached_property
    def server(self) -> tuple[subprocess.Popen, Connection]:
        pipe, other_end = Pipe()
        number = other_end.fileno()
        return subprocess.Popen([*self.command, str(number)], pass_fds=[number]), pipe

    def ask(self, method: str, *arguments) -> object:
        process, pipe = self.server
        try:
            pipe.send((method, *arguments))
            if not pipe.poll(self.patience):
                raise TimeoutError(f"no answer in {self.patience} s")
            error, reply = pipe.recv()
        except (OSError, EOFError):
            process.kill()
            process.wait()
            del self.server
            raise
        if error:
            raise RuntimeError(error)
        return reply


def serve(server_class: type) -> None:
    """Calls the methods that the client names, for as long as it lives."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    turns.keep_freed_memory()
    server, pipe = server_class(), Connection(int(sys.argv[1]))
    while True:
        try:
            name, *arguments = pipe.recv()
        except EOFError:
            return
        try:
            reply = "", getattr(server, name)(*arguments)
        except Exception as error:
            reply = str(error) or repr(error), None
        turns.settle()
        pipe.send(reply)
