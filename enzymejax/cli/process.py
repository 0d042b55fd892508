"""What the command does as the owner of its process: streams, signals, warnings, garbage and JAX's cache."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

CACHE_VARIABLE = "JAX_COMPILATION_CACHE_DIR"


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a run as Ctrl-C does."""


class Output:
    """A standard stream that takes any text, and lets the run go on when its reader has left."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._reader_may_leave():
            try:
                self._stream.write(text)
            except UnicodeEncodeError:
                self._stream.write(text.replace("µ", "u").encode("ascii", "backslashreplace").decode())
        return len(text)

    def write_file(self, text: str) -> None:
        """Write the contents of a file, which are UTF-8 whatever the terminal is."""
        with self._reader_may_leave():
            self._stream.flush()
            if hasattr(self._stream, "buffer"):
                self._stream.buffer.write(text.encode())
            else:
                self._stream.write(text)

    def flush(self) -> None:
        with self._reader_may_leave():
            self._stream.flush()

    @contextmanager
    def _reader_may_leave(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes again as it exits, so what is still buffered needs somewhere to go.
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise


def _terminate(*_: object) -> None:
    raise Terminated


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"enzymejax: warning: {message}", file=sys.stderr)


@contextmanager
def command_process() -> Iterator[None]:
    """Set the process up for a command, and put it back afterwards."""
    with ExitStack() as stack:
        for redirect, stream in ((redirect_stdout, sys.stdout), (redirect_stderr, sys.stderr)):
            stack.callback(stack.enter_context(redirect(Output(stream))).flush)  # type: ignore[type-var]
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = _show_warning
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        # Most objects live until the end, so collecting often, and once more at exit, only costs seconds.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000, 20, 100)
        atexit.register(gc.freeze)
        yield


def enable_compilation_cache() -> None:
    """Keep compiled programs between runs, in a folder that only this user can reach.

    JAX reads these settings as it is imported. Where it already is, the process is somebody else's.
    """
    if "jax" in sys.modules:
        return
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if CACHE_VARIABLE in os.environ:
        return
    import platformdirs

    # Without a cache, a run is only slower.
    with suppress(OSError, RuntimeError):
        parent = platformdirs.user_cache_path("enzymejax", appauthor=False)
        for folder in (parent, parent / "jax"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            # JAX runs what it finds there, so nobody else may have been able to put it there.
            if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
                return
        if os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            os.environ[CACHE_VARIABLE] = str(folder)
