"""``review`` and ``serve``."""

import os
import sys
from argparse import Namespace

import fieldguide
from fieldguide.cli.options import check_options_apply, check_output
from fieldguide.cli.output import say
from fieldguide.cli.reading import pool_of
from fieldguide.persistence.model_file import load_predictor


def review(arguments: Namespace) -> None:
    if arguments.labels:
        check_output(arguments.labels, *arguments.inputs)
    pool = pool_of(arguments, arguments.inputs, load_predictor(arguments.model).inputs)
    fieldguide.review(arguments.model, pool, arguments.labels, arguments.port, device=arguments.device, report=_say_now)


def serve(arguments: Namespace) -> None:
    check_options_apply(arguments)
    fieldguide.serve(
        arguments.model,
        arguments.host,
        arguments.port,
        token=arguments.token or os.environ.get("FIELDGUIDE_TOKEN") or None,
        min_confidence=arguments.min_confidence,
        max_novelty=arguments.max_novelty,
        precision=arguments.precision,
        device=arguments.device,
        report=_say_now,
    )


def _say_now(line: str) -> None:
    try:
        say(line)
        sys.stdout.flush()
    except OSError:  # a server outlives its terminal, and what is left in the buffer must not fail its exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
