"""``demo``: the public commands, run on data made for the purpose."""

import shlex
from argparse import Namespace
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.cli import main
from fieldguide.cli.output import say
from fieldguide.data.letters import write_letters

MARKER = ".fieldguide-demo"


def demo(arguments: Namespace) -> None:
    """Draw the letters, then train, evaluate and predict."""
    folder = Path(arguments.folder)
    if not (folder / MARKER).exists() and any(
        (folder / name).exists() for name in ("train", "test", "letters.csv", "letters.fg")
    ):
        raise InputError(f"{folder} already has files that the demo would overwrite. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    unseen = write_letters(folder)
    say(
        f"Drew letters into {folder}, and described each by its base and accent.",
        f"These get no examples: {' '.join(unseen)}",
    )
    model = folder / "letters.fg"
    for command in (
        ["train", folder / "train", "--classes", folder / "letters.csv", "--encoder", "pixels", "-o", model],
        ["evaluate", model, folder / "test"],
        ["predict", model, *(folder / "test" / letter / "0.png" for letter in unseen[::4])],
    ):
        words = [str(word) for word in command]
        say(
            "",
            "$ fieldguide "
            + " ".join(word if word.replace("/", "").isalnum() else shlex.quote(word) for word in words),
        )
        if status := main(words):
            raise SystemExit(status)
