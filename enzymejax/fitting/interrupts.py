"""Keeps Ctrl-C from getting lost."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def _interrupt() -> None:
    if hasattr(signal, "pthread_kill"):  # a real signal also ends a wait
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


@contextmanager
def reliable_interrupts() -> Iterator[None]:
    """Repeat a Ctrl-C that arrives during garbage collection.

    Python raises it inside the callback that JAX gives the collector, where exceptions are ignored, and
    the work would go on.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = sys.unraisablehook

    def repeat(ignored: Any) -> None:
        if ignored.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _interrupt).start()
        else:
            previous(ignored)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = previous
