"""A quick form of `benchmarks/drills.py`: each fault once, on a stream of a different kind."""

import pytest

from eddyline.insights.rehearsal.drills import Drill
from tests.verdicts.drilling import by_every_route, marked


@pytest.mark.parametrize(
    ("pace", "label", "fault"),
    [
        ("clustered", "heavy-tailed", "none"),
        ("quiet", "many classes", "harmless shift"),
        ("monthly", "rare", "lasting harm"),
        ("quiet", "heavy-tailed", "passing harm"),
        ("clustered", "many classes", "harm in one segment"),
        ("monthly", "balanced", "dead labels"),
        ("steady", "rare", "two in a row"),
    ],
)
def test_the_verdicts_follow_the_truth(pace, label, fault):
    marks = marked(Drill(pace, label, fault, seed=0))
    assert marks.total()
    assert [target for (target, kind), count in marks.items() if kind == "missed" and count] == []


def test_every_route_gives_the_same_verdicts(tmp_path):
    drill = Drill("quiet", "balanced", "two in a row", seed=0)
    one_file, many_files, service = by_every_route(drill, tmp_path, together=16)
    assert one_file == many_files == service
    assert [status for *_, status in one_file[1]] == ["confirmed", "confirmed"]
