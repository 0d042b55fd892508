"""The progress display: plain lines on standard error, and on a terminal a running count as well."""

import logging
import sys
import time

logger = logging.getLogger("enzymejax")


class Progress:
    """Every line also goes to the `enzymejax` logger, at the level INFO."""

    def __init__(self, show: bool) -> None:
        self.show, self.n_fitted = show, 0
        self._live = show and sys.stderr.isatty()
        self._start = self._last_shown = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def say(self, message: str) -> None:
        logger.info(message)
        self._write(message, "\n")

    def _write(self, message: str, end: str) -> None:
        self._last_shown = time.monotonic()
        if self.show:
            clear = "\r\x1b[K" if self._live else ""
            print(f"{clear}[{self.elapsed:6.1f} s] {message}", end=end, file=sys.stderr, flush=True)

    def working(self, message: str) -> None:
        """Show that work goes on: in place on a terminal, and in a log only after a long silence."""
        if time.monotonic() - self._last_shown > (0.2 if self._live else 30):
            self._write(message, "" if self._live else "\n")

    def fitted(self) -> None:
        self.n_fitted += 1
        self.working(f"{self.n_fitted:,} equations fitted")

    def level(self, n_params: int, n_mechanisms: int, n_expanded: int, best: float) -> None:
        if n_expanded:
            self.say(
                f"{n_params:2d} parameters: loss {best:.6g}, expanding {n_expanded:,} of {n_mechanisms:,}"
            )
