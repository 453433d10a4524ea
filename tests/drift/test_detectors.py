import numpy as np
import pytest
from river import drift as river

from eddyline import InputError
from eddyline.drift import ADWIN, CUSUM, DDM, PageHinkley
from tests.laws import Laws


def mistakes(rng, rates, each=2000):
    return (rng.random(each * len(rates)) < np.repeat(rates, each)).astype(float)


def rivers_changes(detector, values):
    return [
        at for at, value in enumerate(values) if detector.update(value) or detector.drift_detected
    ]


@pytest.mark.parametrize("kind", [ADWIN, DDM, PageHinkley, CUSUM])
class TestLaws(Laws):
    @pytest.fixture(autouse=True)
    def _kind(self, kind):
        self.new = kind

    def data(self, rng, rows):
        return mistakes(rng, [0.1, 0.8, 0.2], rows // 3)

    def answers(self, detector):
        return detector.describe(), detector.copy().update(
            mistakes(np.random.default_rng(5), [0.2, 0.9])
        )


@pytest.mark.parametrize("seed", range(5))
def test_adwin_reports_two_changes_between_three_levels(seed):
    values = np.random.default_rng(seed).normal(np.repeat([0.8, 0.4, 0.6], 1000), 0.05)
    first, second = ADWIN().update(values)
    assert 1000 <= first < 1064 and 2000 <= second < 2128


def test_adwin_is_quiet_on_a_long_steady_stream_and_sees_a_small_change_after_it():
    values = mistakes(np.random.default_rng(0), [0.2, 0.2, 0.2, 0.21], each=300_000)
    changes = ADWIN(delta=1e-5).update(values)
    assert len(changes) == 1 and 900_000 < changes[0] < 1_000_000


@pytest.mark.parametrize("values", [[0] * 1000, [1] * 1000, [0] * 100 + [1]])
def test_ddm_is_quiet_on_a_constant_stream_and_at_a_first_mistake(values):
    assert not len(DDM().update(values))


def test_ddm_warns_before_it_alarms_and_refuses_a_loss():
    detector = DDM()
    assert detector.update([0, 0, 0, 1] * 100 + [1] * 100)[0] > detector.warnings[0] >= 400
    with pytest.raises(InputError, match="mistakes"):
        detector.update([2.5])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(ADWIN, river.ADWIN), (PageHinkley, river.PageHinkley), (DDM, river.binary.DDM)],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_clear_change_is_where_river_finds_it(ours, theirs, seed):
    values = mistakes(np.random.default_rng(seed), [0.3, 0.9])
    found, expected = ours().update(values), np.array(rivers_changes(theirs(), values))
    assert abs(found[found >= 2000][0] - expected[expected >= 2000][0]) <= 64


def test_cusum_agrees_with_its_formula():
    values = np.random.default_rng(0).normal(np.repeat([5, 3.5], 1000))
    strays, below = (values[200:] - values[:200].mean()) / values[:200].std(ddof=1), [0]
    for stray in strays:
        below.append(max(0, below[-1] - stray - 0.5))
    assert CUSUM().update(values).tolist() == [199 + np.argmax(np.array(below) > 20)]
    assert not len(CUSUM(direction="up").update(values))


@pytest.mark.parametrize("kind", [ADWIN, DDM, PageHinkley, CUSUM])
def test_missing_values_are_skipped(kind):
    values = mistakes(np.random.default_rng(0), [0.2, 0.8])
    gappy = np.column_stack([values, np.full(len(values), np.nan)]).ravel()
    assert kind().update(gappy).tolist() == (2 * kind().update(values)).tolist() != []
