"""The one schedule: before a row is predicted, every label due by then is learned, and no other."""

from bisect import bisect_left

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.jit import jit
from eddyline.loop.events import Events, Moment
from eddyline.loop.lead import Place
from eddyline.models.learner import Schedule


class BatchSchedule:
    """When the labels of some events fall due, among the predictions of those from `first` on."""

    def __init__(self, events: Events, first: int) -> None:
        #: The labelled rows, in the order that they fall due.
        self.order = events.in_due_order()
        self._events = events
        self._due_before = np.zeros(events.size, np.int64)
        _count_due(self.order, events.dues, events.times, events.numbers, first, self._due_before)

    def place_after(self, start: Place, rows: int, until: Moment) -> Place:
        """So many rows on, and past the labels that are due before `until`."""
        due = bisect_left(self.order, until, start.labels, key=self._events.due_moment)
        return Place(start.row + rows, due)

    def place_before(self, row: int) -> Place:
        """Just after the prediction that comes before this row's."""
        return Place(row, int(self._due_before[row - 1]))

    def between(self, start: Place, stop: Place) -> Schedule:
        learned = self._due_before[start.row : stop.row] - start.labels
        return Schedule(start.row, self.order[start.labels : stop.labels], learned)

    def whole(self) -> Schedule:
        return self.between(Place(0, 0), Place(self._events.size, len(self.order)))


@jit(_nrt=False)
def _count_due(
    order: Integers, dues: Integers, times: Integers, numbers: Integers, start: int, out: Integers
) -> None:
    due = np.uint64(0)
    for row in range(np.uint64(start), np.uint64(len(times))):
        while due < np.uint64(len(order)):
            label = np.uint64(order[due])
            if dues[label] >= times[row] + (numbers[label] < numbers[row]):
                break
            due += np.uint64(1)
        out[row] = due
