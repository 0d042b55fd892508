"""The time limit of a search that may take several attempts."""

import math
import time


class Deadline:
    """Counts the seconds of work in all attempts, but not those spent on replaying a checkpoint.

    A search asks `passed` at the same points each time it runs. So the number of times that it was told
    to go on marks a place in the search, and a replay is never stopped before that place.

    Parameters
    ----------
    limit : the seconds allowed, or None.
    spent, reached : the `seconds` and `place` at which the last attempt was saved.
    """

    def __init__(self, limit: float | None, spent: float = 0.0, reached: int = 0) -> None:
        self._limit, self._spent, self._reached = limit or math.inf, spent, reached
        self._asked = 0
        self._since = None if reached else time.monotonic()  # None while replaying

    @property
    def place(self) -> int:
        return max(self._asked, self._reached)

    @property
    def seconds(self) -> float:
        since = self._since
        return self._spent + (0.0 if since is None else time.monotonic() - since)

    def start(self) -> None:
        """Start the clock, if the work at hand is beyond the place that the last attempt reached."""
        if self._since is None and self._asked >= self._reached:
            self._since = time.monotonic()

    def passed(self) -> bool:
        """Whether to stop."""
        self.start()
        if self._since is not None and self.seconds > self._limit:
            return True
        self._asked += 1
        return False
