import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from eddyline import Model
from eddyline.base.options import Watching
from eddyline.base.summary import from_bytes
from eddyline.base.units import DAY
from eddyline.loop.loop import Loop
from eddyline.loop.trainer import Trainer
from eddyline.loop.validator import ProgressiveValidator
from eddyline.sources.simulator import START, SimulatedChange, clickstream

CHANGE = SimulatedChange("buyers", day=28)


def simulated(*changes, days=42, seed=0):
    return pa.concat_tables(clickstream(days, 1200, changes, seed)).combine_chunks()


@pytest.fixture(scope="module")
def stream():
    return simulated(CHANGE)


def looped(table, folder, policy="online", cuts=(), reload=False, **watching):
    model = Model.for_stream(label="bought", time="time", label_time="known_at", budget="16KB")
    options = Watching(**{"window": "1d", "reference": "14d", **watching})
    loop, scores = (
        Loop(ProgressiveValidator(model, table[:4096]), table[:4096], options, policy),
        [],
    )
    for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
        scores += [
            part.scores[:, 1] for part in loop.take(table[start:stop].combine_chunks(), folder)
        ]
        loop = from_bytes(loop.to_bytes()) if reload else loop
    loop.finish(folder)
    return loop, np.concatenate(scores)


@pytest.mark.parametrize("policy", ["online", "gated", "frozen"])
def test_batches_and_saving_do_not_matter(stream, tmp_path, policy):
    days = (
        stream["time"].cast(pa.int64()).to_numpy().searchsorted(START + np.array([5, 30, 33]) * DAY)
    )
    cuts = sorted([*days, *np.random.default_rng(0).integers(1, len(stream), 8)])
    whole, expected = looped(stream, tmp_path, policy)
    parts, scores = looped(stream, tmp_path, policy, cuts, reload=True)
    np.testing.assert_array_equal(scores, expected)
    assert parts.watch.incidents == whole.watch.incidents != []
    assert parts.retraining.trials == whole.retraining.trials
    assert parts.model.top_features() == whole.model.top_features()


@pytest.mark.parametrize("policy", ["online", "gated"])
def test_running_ahead_changes_nothing(stream, tmp_path, monkeypatch, policy):
    fall_back = Trainer._fall_back
    falls = []
    monkeypatch.setattr(Trainer, "_fall_back", lambda self: falls.append(fall_back(self)))
    ahead, scores = looped(stream, tmp_path, policy)
    monkeypatch.setattr(Trainer, "can_run_ahead", False)
    stepwise, expected = looped(stream, tmp_path, policy)
    assert falls
    np.testing.assert_array_equal(scores, expected)
    assert ahead.to_bytes() == stepwise.to_bytes()


@pytest.mark.parametrize("policy", ["online", "gated"])
@pytest.mark.parametrize("day", [0.5, 28.5, 30.25])
def test_no_label_is_used_before_it_is_due(stream, tmp_path, policy, day):
    """Flipping every label that isn't due by some time changes nothing up to then."""
    now = pa.scalar(int(START + day * DAY), stream["time"].type)
    delayed = pc.add(stream["time"], pa.scalar(DAY, pa.duration("us")))
    honest = stream.drop_columns("known_at").append_column("known_at", delayed)
    flipped = pc.xor(honest["bought"], pc.greater(delayed, now))
    forged = honest.drop_columns("bought").append_column("bought", flipped)
    (_, ours), (_, theirs) = (looped(table, tmp_path, policy) for table in (honest, forged))
    before = pc.less_equal(stream["time"], now).to_numpy()
    np.testing.assert_array_equal(ours[before], theirs[before])
    assert (ours != theirs).any() or (policy, day) == ("gated", 30.25)  # on trial by then


@pytest.mark.parametrize("detector", ["adwin", "ddm", "page-hinkley", "cusum"])
def test_a_change_in_the_labels_rule_alone_is_confirmed_and_retrained(stream, tmp_path, detector):
    loop, _ = looped(stream, tmp_path, "gated", detector=detector)
    (incident,) = loop.watch.incidents
    assert (incident.start, incident.status) == (CHANGE.at, "confirmed")
    assert [(s.columns, s.statistic) for s in incident.signals] == [(("bought",), "excess_loss")]
    assert incident.alarm_at < incident.retrained_at <= CHANGE.at + 10 * DAY
    weights = {feature.name: feature.weight for feature in loop.model.top_features(50)}
    assert weights["device=phone"] > weights["device=desktop"]


def test_a_frozen_model_never_changes_and_a_gated_one_only_when_promoted(stream, tmp_path):
    (frozen, cold), (gated, warm) = (looped(stream, tmp_path, p) for p in ("frozen", "gated"))
    early, _ = looped(stream[:15_000], tmp_path, "frozen")
    assert frozen.model.learner.to_bytes() == early.model.learner.to_bytes()
    assert frozen.watch.incidents[0].status == "confirmed"
    assert gated.retraining.replaced.learner.to_bytes() == frozen.model.learner.to_bytes()
    first = stream["time"][int(np.argmax(cold != warm))].value
    assert 0 <= first - gated.watch.incidents[0].retrained_at < DAY / 24


@pytest.mark.parametrize("seed", range(4))
def test_learning_on_a_steady_stream_confirms_nothing(tmp_path, seed):
    loop, _ = looped(simulated(days=70, seed=seed), tmp_path)
    assert (
        [i for i in loop.watch.incidents if i.status == "confirmed"] == loop.retraining.trials == []
    )


def test_purchases_that_arrive_before_their_absence_can_do_not_bias_the_model(tmp_path):
    stream = simulated(days=4)
    _, scores = looped(stream, tmp_path)
    days = stream["time"].cast(pa.int64()).to_numpy() // DAY - START // DAY
    assert (scores[days == 0] == 0.5).all()  # purchases alone would have taken it to 1
    assert scores[days == 2].mean() == pytest.approx(pc.mean(stream["bought"]).as_py(), abs=0.03)
