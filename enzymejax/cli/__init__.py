"""The `enzymejax` command. Each subcommand imports what it needs, so `--help` waits for nothing."""

import re
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from enzymejax.cli.parser import build_parser
from enzymejax.cli.process import Terminated, command_process, enable_compilation_cache
from enzymejax.errors import InputError

MISTAKE = 2


def for_toml(advice: str) -> str:
    """The library's advice is written for Python. TOML has no None, and no colon in a table."""
    advice = re.sub(r"\bcolumns=\{('\w+'): ", r"columns={\1 = ", advice)
    return re.sub(r"(?<=\w)=None\b", " = false", advice)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 0, 2 for a user's mistake, or 128 plus a signal."""
    argv = list(sys.argv[1:] if argv is None else argv)
    with command_process():
        try:
            args = build_parser().parse_args(argv)
        except SystemExit as done:
            return int(done.code or 0)
        try:
            if args.compiles:
                enable_compilation_cache()
            getattr(import_module(f"enzymejax.cli.{args.module}"), args.command)(args)
            sys.stdout.flush()
        except InputError as error:
            print("enzymejax: error:", for_toml(str(error)), file=sys.stderr)
            return MISTAKE
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            print(f"enzymejax: error: {place}{error.strerror or error}", file=sys.stderr)
            return MISTAKE
        except KeyboardInterrupt as stop:
            verb = "resume" if args.command == "identify" else "start again"
            print(
                "\n" * sys.stderr.isatty() + f"Stopped. To {verb}, run: {shlex.join(['enzymejax', *argv])}",
                file=sys.stderr,
            )
            return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
    return 0
