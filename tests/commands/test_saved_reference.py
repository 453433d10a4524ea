"""A file of profiles as `--reference`, on simulated rows."""

import numpy as np
import pytest

import eddyline as ed


def rows(seed, highest=0.5):
    rng = np.random.default_rng(seed)
    return {"page": rng.choice(["home", "cart"], 12_000), "p": rng.uniform(0, highest, 12_000)}


@pytest.fixture
def reference(tmp_path):
    ed.profile(rows(0), score="p", window="1000", out=tmp_path / "good.eddy")
    return str(tmp_path / "good.eddy")


def test_its_scores_are_compared_with_those_given(reference):
    assert not ed.monitor(rows(1), score="p", reference=reference).incidents
    first = ed.monitor(rows(1, highest=0.8), score="p", reference=reference).incidents[0]
    assert first.start == 0


def test_its_scores_are_not_missed_where_none_are_given(reference, tmp_path):
    assert not ed.monitor(rows(1), ignore="p", reference=reference).incidents
    ed.profile(rows(1), ignore="p", window="1000", out=tmp_path / "now.eddy")
    assert not ed.monitor(tmp_path / "now.eddy", reference=reference).incidents
