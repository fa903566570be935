"""Run a converted network in ONNX Runtime."""

import os
from collections.abc import Iterator
from typing import Any

from fieldguide.base.arrays import Floats
from fieldguide.base.devices import loading_lock
from fieldguide.base.threads import map_ahead, usable_cores
from fieldguide.data.inputs import EncoderSpec, Kind
from fieldguide.encoders.int8.sessions import new_session
from fieldguide.encoders.int8.store import stored_graph
from fieldguide.encoders.runners import Prepare

# Small enough for the activations to stay in a core's cache.
BATCH_SIZES = {"images": 1, "texts": 96}


class Int8Runner:
    """Each core takes whole batches, which is a third faster than sharing one. Only a lone batch is shared."""

    def __init__(self, spec: EncoderSpec, kind: Kind) -> None:
        self.batch_size, self._spec, self._kind = BATCH_SIZES[kind], spec, kind
        self._sessions: dict[tuple[int, int], Any] = {}

    def features(self, prepare: Prepare, batches: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        session = self._session(usable_cores() if len(batches) == 1 else 1)

        def run(batch: list[int]) -> tuple[list[int], Any]:
            rows, arrays = prepare(batch)
            return rows, session.run(None, arrays)[0] if rows else None

        return ((rows, features) for rows, features in map_ahead(run, batches) if rows)

    def _session(self, threads: int) -> Any:
        key = threads, os.getpid()  # a forked process has none of the threads that its parent's session started
        with loading_lock():
            if key not in self._sessions:
                self._sessions[key] = new_session(stored_graph(self._spec, self._kind), threads)
            return self._sessions[key]
