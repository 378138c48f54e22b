"""The demo's progress: a bar on a terminal, and in a log a line for each tenth of the epochs."""

import os
import sys
import time

_REDRAW_SECONDS = 0.1
_LONGEST_BAR = 30


class Progress:
    """A context that ends the bar's line, so that an error or Ctrl-C starts on a new one."""

    def __init__(self, epochs: int, shown: bool) -> None:
        self._epochs, self._shown = epochs, shown
        self._has_bar = shown and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._figures, self._drawn_at = "", float("-inf")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bar:
            print(flush=True)

    def is_due(self, epoch: int) -> bool:
        """Return whether `epoch` has figures to report. The answer is the same on every rank."""
        return epoch % max(self._epochs // 10, 1) == 0 or epoch == self._epochs

    def update(self, epoch: int, figures: str | None = None) -> None:
        self._figures = figures or self._figures
        if self._has_bar:
            if figures or time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
                self._draw(epoch)
        elif self._shown and figures:
            print(f"epoch {epoch:4}  {figures}", flush=True)

    def _draw(self, epoch: int) -> None:
        columns = (os.get_terminal_size().columns or 80) - 1
        count = f"epoch {epoch:{len(str(self._epochs))}}/{self._epochs}"
        room = columns - len(f"{count} []  loss 0.0000  validation 100.0%")
        length = min(max(room, 5), _LONGEST_BAR)
        bar = "#" * (length * epoch // self._epochs)
        line = f"{count} [{bar:.<{length}}]  {self._figures}"
        while len(line) > columns:  # A figure that is cut short would be false.
            line = line.rpartition("  ")[0]
        print(f"\r{line}\033[K", end="", flush=True)
        self._drawn_at = time.monotonic()
