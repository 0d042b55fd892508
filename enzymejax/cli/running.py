"""The commands that fit: `identify`, `fit` and `profile`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from jax import monitoring

from enzymejax.cli.checking import unused_columns
from enzymejax.cli.files import user_path
from enzymejax.cli.outcome import (
    PROFILES,
    REPORT,
    SUMMARY,
    Outcome,
    fit_of,
    load_outcome,
    load_profiles,
    save_fit,
    save_profiles,
)
from enzymejax.cli.problem import ProblemFile, Table
from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError
from enzymejax.fitting.fit import fit_rate_equation
from enzymejax.fitting.workers import make_workers
from enzymejax.identifiability.likelihood import profile_likelihood, profile_likelihoods
from enzymejax.identifiability.result import IdentifiabilityResult
from enzymejax.identifiability.settings import ProfileSettings
from enzymejax.report.summary import summarise
from enzymejax.search.folder import as_folder, lock_folder, require_empty, write_atomically
from enzymejax.search.identify import identify_rate_equation

_CONNECT_SECONDS = 15


def _say(args: Namespace, message: str) -> None:
    if not args.quiet:
        print(message, file=sys.stderr, flush=True)


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install distributed") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client


@contextmanager
def _loading_report() -> Iterator[None]:
    """Import Matplotlib and the report while XLA compiles, which leaves the interpreter idle."""

    def listener(event: str, *_: Any, **__: Any) -> None:
        if event.endswith("jaxpr_to_mlir_module_duration"):  # the last step before compiling
            pool.submit(import_module, "enzymejax.report.page")

    with ThreadPoolExecutor(1) as pool:
        monitoring.register_event_duration_secs_listener(listener)
        try:
            yield
        finally:
            monitoring.unregister_event_duration_listener(listener)


def _read(args: Namespace) -> tuple[ProblemFile, Dataset]:
    problem = ProblemFile.read(args.problem)
    args.quiet |= not problem.tables["search"].get("show_progress", True)
    profile_likelihoods([], **problem.profile_keywords())  # refuses a wrong [profile] before any fit
    data = problem.data()
    if not args.quiet and (unused := unused_columns(problem)):
        _say(args, f"Columns not used: {', '.join(unused)}")
    return problem, data


def _scan(args: Namespace, outcome: Outcome, keywords: Table, client: Any) -> IdentifiabilityResult:
    _say(args, "Profiling the constants")
    with make_workers(client, getattr(args, "device", None)) as workers:
        return profile_likelihood(fit_of(outcome), workers=workers, **keywords)


def _scan_if_possible(
    args: Namespace, outcome: Outcome, keywords: Table, client: Any = None
) -> IdentifiabilityResult | None:
    """Data that allow no intervals still get their summary and report."""
    try:
        return None if args.no_profiles else _scan(args, outcome, keywords, client)
    except InputError as error:
        print(f"enzymejax: warning: No intervals. {error}", file=sys.stderr)
        return None


def _publish(
    args: Namespace, folder: Path | None, outcome: Outcome, profiles: IdentifiabilityResult | None
) -> None:
    """Show the summary, and write whichever of summary and report the folder lacks."""
    summary = summarise(outcome, profiles)
    print(summary, flush=True)
    if folder is None:
        return
    if not (folder / SUMMARY).exists():
        write_atomically(folder / SUMMARY, summary + "\n")
    if not (folder / REPORT).exists():
        from enzymejax.report.page import write_report

        write_report(outcome, folder / REPORT, profiles)
    _say(args, f"\nThe results are in {folder}. Open {folder / REPORT}.")


def identify(args: Namespace) -> None:
    problem, data = _read(args)
    folder = as_folder(user_path(args.out))
    args.device = args.device or problem.tables["search"].get("device")
    with _client(args.scheduler) as client:
        with _loading_report():
            result = identify_rate_equation(
                problem.reaction,
                data,
                save_dir=folder,
                client=client,
                device=args.device,
                show_progress=not args.quiet,
                **problem.settings.to_dict(),
            )
        with lock_folder(folder):
            profiles = load_profiles(folder, result)
            if profiles is None:
                profiles = _scan_if_possible(args, result, problem.profile_keywords(), client)
                if profiles is not None:
                    save_profiles(profiles, folder)
            elif profiles.settings != problem.profile_settings:
                print(
                    f"enzymejax: warning: {folder / PROFILES} has other settings than [profile], and is "
                    "kept. To change them, see 'enzymejax profile --help'.",
                    file=sys.stderr,
                )
            _publish(args, folder, result, profiles)


def fit(args: Namespace) -> None:
    problem, data = _read(args)
    reaction, mechanism = problem.mechanism(data, args.mechanism)
    folder = None if args.out is None else as_folder(user_path(args.out))
    if folder:
        require_empty(folder)
    fitted = fit_rate_equation(reaction, mechanism, data, **problem.fit_keywords())
    profiles = _scan_if_possible(args, fitted, problem.profile_keywords())
    with ExitStack() as stack:
        if folder:
            require_empty(stack.enter_context(lock_folder(folder)))
            save_fit(fitted if profiles is None else profiles.fit, folder)
            if profiles is not None:
                save_profiles(profiles, folder)
        _publish(args, folder, fitted, profiles)


def profile(args: Namespace) -> None:
    folder, outcome = load_outcome(args.folder)
    with lock_folder(folder):
        profiles = None if args.replace else load_profiles(folder, outcome)
        keywords: Table = {"settings": ProfileSettings() if profiles is None else profiles.settings}
        if args.problem is not None:
            keywords = ProblemFile.read(args.problem).profile_keywords()
        if args.alpha is not None:
            keywords["settings"] = replace(keywords["settings"], alpha=args.alpha)
        if profiles is None:
            with _client(args.scheduler) as client:
                profiles = _scan(args, outcome, keywords, client)
            save_profiles(profiles, folder)
        elif args.problem is not None or keywords["settings"] != profiles.settings:
            raise InputError(f"{folder} has profiles already. Add --replace to replace them.")
        _publish(args, folder, outcome, profiles)
