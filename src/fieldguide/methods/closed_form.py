"""The base of the methods that learn from a summary of the samples."""

from functools import partial, reduce
from operator import add
from typing import ClassVar

from fieldguide.methods.base import Learned, Lesson, Method
from fieldguide.methods.summary import Summary


class ClosedFormMethod(Method):
    """A method whose result, tuning and calibration are all functions of a :class:`Summary`.

    It can therefore learn in pieces, merge shards and take samples out again, all exactly.
    """

    memory_type: ClassVar[type | None] = Summary

    def retained(self, memory: Summary) -> dict[str, int]:
        return {"calibration": len(memory.kept)}

    def learn(self, lesson: Lesson) -> Learned:
        return self.solve(self.summarize(lesson), lesson)

    def summarize(self, lesson: Lesson) -> Summary:
        """The earlier summary, less the retracted samples and plus the new ones."""
        summary: Summary = reduce(
            add, lesson.samples.map_parts(partial(Summary.of, classes=len(lesson.descriptors), seed=lesson.seed))
        )
        if lesson.earlier is None:
            return summary
        earlier: Summary = lesson.earlier.memory
        return (earlier.without(lesson.retracted) if lesson.retracted else earlier) + summary

    def solve(self, summary: Summary, lesson: Lesson) -> Learned:
        """Learn from the summary. The lesson's samples are already in it."""
        raise NotImplementedError
