"""Never healthy without evidence, and never recovered while it is broken."""

import numpy as np
import pyarrow as pa
import pytest

import eddyline
from tests.verdicts.streams import Stream, confirmed, day_of, monitor, sigmoid, statistics


def test_a_sound_model_is_healthy_once_it_has_a_reference_and_unknown_before():
    table = Stream(35).table()
    assert (monitor(table).health, monitor(table[:20_000]).health) == ("healthy", "unknown")


def test_labels_shuffled_for_good_are_one_incident_that_stays_open():
    s = Stream(90)
    result = monitor(s.table(y=s.random_where(s.late)))
    (incident,) = result.incidents
    assert (incident.status, day_of(incident.start), incident.end) == ("confirmed", 45, None)
    assert (result.health, incident.harm.course) == ("degraded", "lasting")
    cost = result.record.cost(incident)
    assert cost.in_words() == incident.signals[0].detail
    assert cost.in_words() in result.health_reason


def test_a_spike_passes_by_itself():
    s = Stream(50)
    result = monitor(s.table(y=s.random_where(np.isin(s.day, (40, 41)))))
    (incident,) = result.incidents
    assert (day_of(incident.start), day_of(incident.end)) == (40, 42)
    assert (result.health, incident.harm.course) == ("healthy", "passed")


def test_a_model_that_is_only_partly_mended_has_not_recovered():
    s = Stream(75, change=35)
    still_wrong = (s.day >= 45) & (s.rng.random(s.size) < 0.15)
    result = monitor(s.table(y=s.random_where(s.late & (s.day < 45) | still_wrong)))
    assert [incident.end for incident in result.incidents] == [None]


def test_a_second_fault_on_top_of_the_first_is_another_incident_but_a_steady_decline_is_one():
    s = Stream(70, change=35)
    steps = np.where(s.day >= 50, 0, np.where(s.late, 1.5, 3))
    decline = 3 * np.clip(1 - (s.day - 35) / 35, 0, 1)
    found = [monitor(s.table(y=s.drawn(sigmoid(slope * s.z)))) for slope in (steps, decline)]
    assert [day_of(incident.start) for incident in found[0].incidents] == [35, 50]
    assert len(found[1].incidents) == 1


def test_dead_labels_are_an_incident_and_health_is_unknown_until_they_return():
    s = Stream(60, change=40)
    table = s.table(y=pa.array(s.y, mask=s.late & (s.day < 50)))
    dead, back = monitor(table[:49_000]), monitor(table)
    assert (dead.health, statistics(dead.incidents[0])) == ("unknown", {"missing_labels"})
    assert (back.health, [day_of(i.end) for i in back.incidents]) == ("healthy", [50])


def test_labels_that_are_not_due_yet_are_not_missing():
    s = Stream(60, change=50)
    result = monitor(s.table(y=pa.array(s.y, mask=s.late)), label_delay="10d")
    assert (result.health, result.incidents) == ("healthy", [])


def test_a_few_bad_days_in_the_reference_hide_no_failure():
    s = Stream(55)
    slope = np.where(np.isin(s.day, (5, 6, 17, 18)), -3, np.where(s.late, 0.8, 3))
    table = s.table(y=s.drawn(sigmoid(slope * s.z)))
    assert [day_of(incident.start) for incident in confirmed(monitor(table))] == [45]
    assert monitor(table[:47_000]).health == "changing"


@pytest.mark.parametrize("is_quantity", [False, True])
def test_a_model_that_learns_a_stuck_label_has_not_recovered(is_quantity):
    s = Stream(75, change=42, rows=300)
    y = s.z + s.rng.normal(size=s.size) if is_quantity else s.y
    table = s.table(score=None, y=y * ~s.late)
    result = eddyline.run(table, time="time", label="y", budget="64KB")
    assert (result.health, result.exit_status("confirmed")) in [("degraded", 3), ("unknown", 4)]
    assert "better" not in result.record.verdict()
    assert any(incident.end is None for incident in result.incidents)


def test_a_metric_that_cannot_be_worked_out_passes_nothing():
    s = Stream(40, change=32, rows=300)
    flags_nothing = monitor(s.table(score=np.where(s.late, 0.01, s.score)), metric="precision")
    one_class = monitor(s.table(y=s.y * ~s.late), metric="auc")
    no_scores = monitor(s.table(score=pa.array(s.score, mask=s.day == 39)))
    found = [result.exit_status("confirmed") for result in (flags_nothing, one_class, no_scores)]
    assert (found, len(confirmed(flags_nothing))) == ([3, 4, 4], 1)


def test_scores_that_are_mended_do_no_harm():
    s = Stream(42, change=32, rows=500)
    result = monitor(s.table(score=np.where(s.late, s.score, sigmoid(3 * s.z + 2))))
    assert (confirmed(result), result.health) == ([], "changing")


def test_labels_that_stop_for_a_tenth_of_the_rows_are_an_incident():
    s = Stream(40, change=32, rows=500)
    result = monitor(s.table(y=pa.array(s.y, mask=s.late & (s.rng.random(s.size) < 0.1))))
    assert (result.health, statistics(result.incidents[0])) == ("changing", {"missing_labels"})


def test_a_model_that_never_beat_the_base_rate_is_not_healthy():
    s = Stream(35)
    result = monitor(s.table(y=s.drawn(0.5)))
    assert (result.health, result.exit_status("confirmed")) == ("degraded", 3)


def test_a_class_weighted_fraud_model_that_turns_random_is_confirmed():
    s = Stream()
    seen = np.where(s.late, s.rng.normal(size=s.size), s.z)
    y = s.drawn(sigmoid(2.2 * s.z - 7.5))
    result = monitor(s.table(score=sigmoid(2.2 * seen - 2.2), y=y))
    assert y.mean() == pytest.approx(0.005, abs=0.001)
    assert (len(confirmed(result)), result.health) == (1, "degraded")


@pytest.mark.parametrize(("before", "after", "score"), [(-7.3, -5.4, "score"), (-8.5, -6.7, ())])
def test_a_rise_in_rare_positives_is_an_incident(before, after, score):
    s = Stream(55)
    y = s.drawn(sigmoid(2.2 * s.z + np.where(s.late, after, before)))
    result = monitor(s.table(score=sigmoid(2.2 * s.z + before), y=y), score=score)
    assert day_of(result.incidents[0].start) == pytest.approx(45, abs=2)
    assert result.incidents[0].signals[0].columns == ("y",)


def test_a_log_normal_label_fools_nothing_and_tripled_predictions_are_found():
    found = 0
    for seed in range(6):
        s = Stream(90, seed=seed, rows=400)
        y = np.exp(1.8 * s.z + 0.87 * s.rng.normal(size=s.size))
        score = np.exp(1.8 * s.z + 0.38)
        found += len(confirmed(monitor(s.table(score=score, y=y))))
    assert found == 0
    assert len(confirmed(monitor(s.table(score=score * (1 + 2 * s.late), y=y)))) == 1


def test_harm_in_one_country_names_it():
    s = Stream(55)
    country = s.rng.choice(["US", "DE", "IN", "BR"], s.size, p=[0.5, 0.3, 0.12, 0.08])
    result = monitor(s.table(country=country, y=s.random_where(s.late & (country == "BR"))))
    (incident,) = confirmed(result)
    assert incident.main_segment.name == "country = BR"
    assert result.to_dict()["incidents"][0]["segments"][0]["share"] == pytest.approx(0.08, abs=0.02)


@pytest.mark.parametrize("detector", ["adwin", "ddm", "page-hinkley", "cusum"])
def test_each_detector_agrees_with_plain_harm(detector):
    s = Stream(34, change=30, rows=500)
    assert len(confirmed(monitor(s.table(y=s.random_where(s.late)), detector=detector))) == 1


@pytest.mark.parametrize(("slope", "course"), [(-1.5, "settled"), (-3, "repaired"), (0, "lasting")])
def test_a_retrained_model_is_repaired_or_settles_lower_unless_it_is_still_useless(slope, course):
    s = Stream(80, change=42, rows=400, seed=1)
    table = s.table(score=None, y=s.drawn(sigmoid(np.where(s.late, slope, 3) * s.z)))
    result = eddyline.run(table, time="time", label="y", policy="gated", budget="64KB")
    (incident,) = confirmed(result)
    assert incident.harm.course == course
    assert (result.health == "degraded") == (incident.end is None) == (slope == 0)
    assert ("led to a better" in result.record.verdict()) == (slope != 0)


def test_car_loans_are_confirmed_and_flagged_without_labels_too(real):
    options = {"time": "timestamp", "score": "y_pred_proba"}
    loans = real("car_loan/loans.parquet")
    result = eddyline.monitor(loans, label="repaid", ignore="y_pred", **options)
    blind = eddyline.monitor(loans, ignore="y_pred,repaid", **options)
    (incident,) = confirmed(result)
    assert (result.record.when(incident.start)[:10], result.health) == ("2019-03-31", "degraded")
    assert "estimated_loss" in statistics(blind.incidents[0])

    def change(column):
        values = result.record.windows[column].to_numpy()
        later = result.record.windows["start"].to_numpy() >= incident.start
        return np.nanmean(values[later]) - np.nanmean(values[~later])

    assert change("estimated_error") == pytest.approx(change("error"), rel=1 / 3)
