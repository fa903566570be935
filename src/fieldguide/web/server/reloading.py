"""Follow a model file. A new model takes over only once it has answered something."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fieldguide.base.errors import naming
from fieldguide.base.files import PathLike, stamp
from fieldguide.persistence.model_file import load_predictor
from fieldguide.web.server.answers import Answerer, answerer_for

SECONDS_BETWEEN_LOOKS = 0.2


class WatchedModel:
    """``answerer`` is the last model in the file that worked, and ``is_current`` whether it is still there."""

    def __init__(self, path: PathLike, report: Callable[[str], object], device: str, **options: Any) -> None:
        self._path, self._report, self._device, self._options = path, report, device, options
        self._loaded = stamp(path)
        self.answerer, self.is_current = self._load(), True

    async def watch(self) -> None:
        """Reload after every change, until cancelled."""
        before = self._loaded
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            now = stamp(self._path)
            if now != self._loaded and now == before:  # a file that is being copied is still changing
                self._loaded = now
                await asyncio.to_thread(self._reload)
            before = now

    def _reload(self) -> None:
        """Never raises, since that would stop the answers too."""
        try:
            self.answerer, self.is_current = self._load(), True
            outcome = f"Reloaded {self._path}."
        except BaseException as error:  # even a panic in a Rust library, which is no `Exception`
            self.is_current = False
            outcome = f"Kept the old model. {error}"
        with suppress(Exception):  # whoever started the server may have stopped listening
            self._report(outcome)

    def _load(self) -> Answerer[Any]:
        predictor = load_predictor(self._path)
        with naming(self._path):
            answerer = answerer_for(predictor, self._device).with_options(self._options)
            answerer.warm_up()
        return answerer
