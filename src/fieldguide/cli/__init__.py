"""The command line: argument parsing and printing only."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

import fieldguide
from fieldguide.base.errors import FieldguideWarning, InputError
from fieldguide.base.threads import limit_libraries_to_quota
from fieldguide.cli.arguments import build_parser
from fieldguide.cli.output import note


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gives a short message and the status 2."""
    limit_libraries_to_quota()
    arguments = build_parser().parse_args(argv)
    module, function = arguments.run
    # The libraries make a million long-lived objects, which the collector would walk again and again, and at exit.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        cache_setting = fieldguide.no_cache() if getattr(arguments, "no_cache", False) else nullcontext()
        with warnings.catch_warnings(), cache_setting:
            warnings.simplefilter("default", FieldguideWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            # Imported only now, so that --help and light commands do not wait for heavy libraries.
            getattr(import_module(f"fieldguide.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `fieldguide predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except InputError as error:
        note(f"error: {error}")
        return 2
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        return 2
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    return 0


def _skip_last_collection() -> None:
    # Triton, which some PyTorch builds import, reports every object that was not collected as a leak.
    if "triton._C.libtriton" not in sys.modules:
        gc.freeze()
