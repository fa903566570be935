"""The half of a trained method that knows classes by their descriptors alone."""

from typing import Protocol

from fieldguide.data.descriptors import Descriptors
from fieldguide.head import Head


class HeadGenerator(Protocol):
    """What turns descriptors into the columns of a head."""

    def head(self, descriptors: Descriptors) -> Head:
        """Make columns for classes that are known by their descriptors alone.

        Args:
            descriptors: Of any classes. ``descriptors.vectors`` is ``(classes, size)``.

        Returns:
            One uncalibrated column for each. A column must not depend on the other descriptors.
        """
