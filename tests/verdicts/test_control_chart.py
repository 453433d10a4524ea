import numpy as np
import pytest

from eddyline.drift.performance.control_chart import ControlChart
from eddyline.drift.performance.noise import Noise
from eddyline.drift.performance.series import Point, Series


def points(values, first=0):
    return [Point(place, place, value, 1.0) for place, value in enumerate(values, first)]


def test_the_error_of_a_mean_allows_for_autocorrelation():
    values = np.random.default_rng(0).normal(size=20_000)
    for place in range(1, len(values)):
        values[place] += 0.5 * values[place - 1]
    means = values.reshape(-1, 10).mean(axis=1)
    assert Noise.of(Series.of(points(values)), 1.0).error(10, 10.0) == pytest.approx(
        means.std(), rel=0.05
    )


@pytest.mark.parametrize("improving", [-1, 0, 1])
def test_noise_is_that_of_the_weighted_residuals_with_learning_taken_out(improving):
    rng = np.random.default_rng(1)
    places = np.arange(40) - 19.5
    values = rng.normal(size=40).cumsum() + places
    weights = rng.integers(1, 9, 40).astype(float)
    residuals = values - np.average(values, weights=weights)
    residuals -= np.polyfit(places, values, 1)[0] * places * (improving == 1)
    residuals *= np.sqrt(np.minimum(weights / weights.mean(), 1))
    squares = residuals @ residuals
    carried = residuals[1:] @ residuals[:-1] / squares - 0.5 / np.sqrt(40)
    noise = Noise.of(Series.of(map(Point, range(40), range(40), values, weights)), 0.0, improving)
    assert noise.deviation == pytest.approx(np.sqrt(squares / 43))
    assert noise.autocorrelation == pytest.approx(np.clip(carried, 0, 0.7))


def test_a_steady_figure_passes_four_standard_errors_in_under_2_percent_of_quarters():
    alarms = 0
    for rng in map(np.random.default_rng, range(150)):
        values = rng.normal(0.5, 0.03, 90).tolist()
        chart = ControlChart((1,), horizon=28)
        chart.fit(Series.of(points(values[:28])), Series.of(), least=0.02, guess=0.025)
        for point in points(values[28:], 28):
            chart.add(point)
            if (run := chart.departure()) and run.surprise >= 4:
                alarms += 1
                break
    assert alarms <= 2
