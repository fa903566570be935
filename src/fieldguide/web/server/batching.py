"""Answer concurrent requests together. A batch is whatever arrived during the last one, so none waits for company."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException

from fieldguide.base import limits

BATCH_INPUTS = 64


class Batcher:
    """Runs ``answer`` on one thread, on the inputs of as many waiting requests as make a batch."""

    def __init__(self, answer: Callable[[list[Any]], list[Any]]) -> None:
        self._answer = answer
        self._waiting: deque[tuple[list[Any], asyncio.Future[list[Any]]]] = deque()
        self._has_work = asyncio.Event()
        self._requests = self._bytes = self._inputs = 0

    @contextmanager
    def admitted(self, size: int) -> Iterator[None]:
        """Hold a place for a request of so many bytes, before it is read."""
        _refuse_if(self._requests >= limits.QUEUED_REQUESTS or self._bytes + size > limits.QUEUED_BYTES)
        self._requests, self._bytes = self._requests + 1, self._bytes + size
        try:
            yield
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - size

    async def answers(self, items: list[Any]) -> list[Any]:
        """One request's answers, in order."""
        _refuse_if(self._inputs + len(items) > limits.QUEUED_INPUTS)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((items, future))
        self._inputs += len(items)
        self._has_work.set()
        return list(await future)

    async def work(self) -> None:
        """Answer batch after batch, until cancelled."""
        with ThreadPoolExecutor(1) as thread:
            while await self._has_work.wait():
                requests = self._next_batch()
                items = [item for some, _ in requests for item in some]
                outcome = asyncio.get_running_loop().run_in_executor(thread, self._answer, items)
                await asyncio.wait([outcome])
                self._inputs -= len(items)
                _hand_out(outcome, requests)
                del requests, items, outcome  # nothing that was sent is kept while idle

    def _next_batch(self) -> list[tuple[list[Any], asyncio.Future[list[Any]]]]:
        requests = [self._waiting.popleft()]
        inputs = len(requests[0][0])
        while self._waiting and (inputs := inputs + len(self._waiting[0][0])) <= BATCH_INPUTS:
            requests.append(self._waiting.popleft())
        if not self._waiting:
            self._has_work.clear()
        return requests


def _hand_out(outcome: asyncio.Future[list[Any]], requests: list[tuple[list[Any], asyncio.Future[list[Any]]]]) -> None:
    start = 0
    for items, future in requests:
        if future.cancelled():
            pass
        elif error := outcome.exception():
            future.set_exception(error)
        else:
            future.set_result(outcome.result()[start : start + len(items)])
        start += len(items)


def _refuse_if(is_full: bool) -> None:
    if is_full:
        raise HTTPException(503, "Too many requests are waiting. Try again in a moment.", {"Retry-After": "1"})
