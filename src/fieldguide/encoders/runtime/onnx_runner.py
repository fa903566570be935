"""Run a converted network in ONNX Runtime."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fieldguide.base.devices import loading_lock
from fieldguide.base.threads import map_ahead, usable_cores
from fieldguide.data.encoder_spec import Kind
from fieldguide.encoders.protocol import Encoded, Prepare
from fieldguide.encoders.runtime.sessions import new_session

# Small enough for the activations to stay in a core's cache.
BATCH_SIZES = {"images": 1, "texts": 256}


class OnnxRunner:
    """Each core takes whole batches, which is a third faster than sharing one. Only a lone batch is shared."""

    def __init__(self, graph: Callable[[], Path | bytes], kind: Kind) -> None:
        self.batch_size, self._graph = BATCH_SIZES[kind], graph
        self._sessions: dict[tuple[int, int], Any] = {}

    def run(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[Encoded]:
        session = self._session(usable_cores() if len(batches) == 1 else 1)

        def encoded(batch: list[int]) -> Encoded | None:
            rows, feed = prepare(batch)
            return Encoded(rows, *session.run(None, feed)) if rows else None

        return filter(None, map_ahead(encoded, batches))

    def _session(self, threads: int) -> Any:
        key = threads, os.getpid()  # a forked process has none of the threads that its parent's session started
        with loading_lock(id(self)):
            if key not in self._sessions:
                self._sessions[key] = new_session(self._graph(), threads)
            return self._sessions[key]
