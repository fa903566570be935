"""Answer concurrent requests together. A batch is whatever arrived during the last one, so none waits for company."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from fieldguide.base import limits

BATCH_INPUTS = 64


@dataclass(eq=False)
class Waiting:
    """A request that has been read."""

    items: list[Any]
    options: dict[str, Any]
    answers: asyncio.Future[list[Any]]


class Batcher:
    """Runs ``answer`` on one thread, on a batch of inputs from waiting requests that have the same options."""

    def __init__(self, answer: Callable[[list[Any], dict[str, Any]], list[Any]]) -> None:
        self._answer = answer
        self._waiting: deque[Waiting] = deque()
        self._has_work = asyncio.Event()
        self._requests = self._bytes = self._inputs = 0

    @contextmanager
    def admitted(self) -> Iterator[Callable[[int], None]]:
        """Hold a place for a request. Its bytes count as they arrive, since it may not say how many will come."""
        held = 0

        def make_room(size: int) -> None:
            nonlocal held
            _refuse_if(self._bytes + size > limits.QUEUED_BYTES)
            held, self._bytes = held + size, self._bytes + size

        _refuse_if(self._requests >= limits.QUEUED_REQUESTS)
        self._requests += 1
        try:
            yield make_room
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - held

    async def answers(self, items: list[Any], options: dict[str, Any]) -> list[Any]:
        """One request's answers, in order."""
        _refuse_if(self._inputs + len(items) > limits.QUEUED_INPUTS)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(Waiting(items, options, future))
        self._inputs += len(items)
        self._has_work.set()
        return list(await future)

    async def work(self) -> None:
        """Answer batch after batch, until cancelled."""
        with ThreadPoolExecutor(1) as thread:
            while await self._has_work.wait():
                requests = self._next_batch()
                items = [item for request in requests for item in request.items]
                outcome = asyncio.get_running_loop().run_in_executor(thread, self._answer, items, requests[0].options)
                await asyncio.wait([outcome])
                self._inputs -= len(items)
                _hand_out(outcome, requests)
                del requests, items, outcome  # nothing that was sent is kept while idle

    def _next_batch(self) -> list[Waiting]:
        first = self._waiting.popleft()
        requests, inputs = [first], len(first.items)
        for request in [other for other in self._waiting if other.options == first.options]:
            if (inputs := inputs + len(request.items)) > BATCH_INPUTS:
                break
            self._waiting.remove(request)
            requests.append(request)
        if not self._waiting:
            self._has_work.clear()
        return requests


def _hand_out(outcome: asyncio.Future[list[Any]], requests: list[Waiting]) -> None:
    start = 0
    for request in requests:
        if request.answers.cancelled():
            pass
        elif error := outcome.exception():
            request.answers.set_exception(error)
        else:
            request.answers.set_result(outcome.result()[start : start + len(request.items)])
        start += len(request.items)


def _refuse_if(is_full: bool) -> None:
    if is_full:
        raise HTTPException(503, "Too many requests are waiting. Try again in a moment.", {"Retry-After": "1"})
