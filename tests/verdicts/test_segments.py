import numpy as np
import pyarrow as pa
import pytest

from eddyline.features.roles import Role
from eddyline.models.segments import worst_segments

ROLES = {"country": Role.CATEGORY, "currency": Role.CATEGORY, "age": Role.NUMBER}


def people(rng, rows=4000):
    country = rng.choice(list("ABCDEFGHIJ"), rows)
    currency = np.where(country < "C", "euro", "other")
    return country, pa.table({"country": country, "currency": currency, "age": rng.random(rows)})


def test_no_segment_is_named_when_none_stands_out():
    named = 0
    for rng in map(np.random.default_rng, range(100)):
        named += bool(worst_segments(people(rng, 1000)[1], ROLES, rng.exponential(size=1000)))
    assert named <= 2


def test_each_cause_is_named_once_and_its_echoes_are_not():
    rng = np.random.default_rng(0)
    country, table = people(rng)
    losses = rng.exponential(size=4000) + 3 * (country == "A") + (table["age"].to_numpy() > 0.9)
    first, second = worst_segments(table, ROLES, losses)
    assert (first.name, first.share) == ("country = A", pytest.approx(0.1, abs=0.02))
    assert first.loss == pytest.approx(losses[country == "A"].mean())
    assert second.name.startswith("age > 0.9") or second.name.startswith("age > 0.89")


def test_against_an_earlier_period_what_was_always_hard_is_not_named():
    rng = np.random.default_rng(0)
    country, table = people(rng, 8000)
    before = np.arange(8000) < 4000
    losses = rng.exponential(size=8000) + 3 * (country == "A") + ((country == "F") & ~before)
    assert [s.name for s in worst_segments(table, ROLES, losses, before=before)] == ["country = F"]
