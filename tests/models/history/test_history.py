"""History, the two members and found crosses, on simulated streams."""

import math

import numpy as np
import pyarrow as pa
import pytest

import eddyline as ed
from eddyline import InputError, Model
from eddyline.base.summary import from_bytes
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.models.history.correction import Correction
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.linear.losses import SQUARED
from eddyline.models.metrics import losses

START = 1_735_689_600_000_000
ROWS = 6000


def stamps(microseconds):
    return pa.array(START + np.asarray(microseconds, np.int64), pa.timestamp("us", "UTC"))


def drawn(rng, margins):
    return (margins > rng.logistic(size=len(margins))).astype(int)


def shops(rows=ROWS, seed=0, mood=2.0):
    """A row every five minutes. Each of 20 shops has a mood, which changes every three days."""
    rng = np.random.default_rng(seed)
    times = np.arange(rows) * 5 * MINUTE
    shop, x = rng.integers(20, size=rows), rng.normal(size=rows)
    moods = rng.normal(0, mood, (times[-1] // (3 * DAY) + 1, 20))
    margins = x + moods[times // (3 * DAY), shop]
    columns = {"at": stamps(times), "shop": [f"s{n}" for n in shop], "x": x}
    return pa.table({**columns, "y": drawn(rng, margins)})


def settled(table, **options):
    model = Model("y", **{"time": "at", "budget": "256KB", **options})
    model.settle(table)
    return model


def followed(model, table, delay=12, cuts=(), labels=None):
    """Each row's scores, with the first `labels` learned `delay` rows late, in several calls."""
    pipeline, count = model.pipeline, len(table) if labels is None else labels
    rows, supervision = pipeline.rows(table), pipeline.supervision(table)
    rest = Schedule(0, np.arange(count), np.clip(np.arange(len(table)) - delay, 0, count))
    scores = []
    for learns in np.diff([0, *cuts]):
        part, rest = rest.split(learns)
        scores.append(pipeline.learner.step(rows, supervision, part))
        pipeline.learner.finish(rows)
        pipeline.learner = from_bytes(pipeline.learner.to_bytes())
    scores.append(pipeline.learner.step(rows, supervision, rest))
    pipeline.learner.finish(rows)
    return np.concatenate(scores), supervision


def loss_of(table, **options):
    scores, supervision = followed(settled(table, **options), table)
    return losses(scores, supervision.targets).mean()


@pytest.fixture(scope="module")
def table():
    return shops()


@pytest.fixture(scope="module")
def trained(table):
    model = settled(table)
    followed(model, table)
    return model


def test_history_helps_and_is_named(table, trained):
    assert loss_of(table) < 0.97 * loss_of(table, history="none")
    assert trained.describe()["history"][0]["name"] == "shop: share positive in the last day"


def test_features_agree_with_sums_over_earlier_rows(table):
    table, delay = table[:400], 7
    model = settled(table)
    _, supervision = followed(model, table, delay)
    history = model.learner.live.history
    state = supervision.prediction_state
    found = dict(zip(history.names("share"), state[-1, -history.width :], strict=True))
    expected = 1 / (1 + np.exp(-state[:, 8]))
    last, shop, x = (
        len(table) - 1,
        np.array(table["shop"]),
        model.pipeline.rows(table).facets.values,
    )
    same = np.flatnonzero(shop[:last] == shop[last])

    def weights(rows, half_life):
        return 0.5 ** ((last - rows) * 5 * MINUTE / half_life)

    due = same[(same < last - delay) & ~np.isnan(expected[same])]
    kept = weights(due + delay, DAY)  # a label's age counts from when it came
    step = kept @ (supervision.targets - expected)[due] / (kept @ (expected - expected**2)[due] + 1)
    level = weights(np.arange(last), DAY)
    scaled = x[model.pipeline.encoder.facets.index(("x", "scaled"))]
    deviation = level @ (scaled[last] - scaled[:last]) / (level.sum() + 0.1)
    named = {
        "shop: share in the last day": step,
        "shop: count in the last month": 0.36 * math.log1p(weights(same, 30 * DAY).sum()),
        "shop: gap since it was last seen": 0.18 * math.log1p(5 * (last - same[-1])),
        "x: against its level in the last day": deviation,
    }
    assert {name: found[name] for name in named} == pytest.approx(named, rel=1e-3)


def test_the_correction_finds_the_least_squares_fit_and_the_groups_that_matter():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 6)).astype(np.float32)
    features[:, 3] += features[:, 2]
    added = features @ [0, 0, 1, -0.5, 0, 0] + rng.normal(size=3000)
    correction = Correction(6)
    supervision = Supervision(features[:, 0] + added, np.ones(3000), features)
    no_margins = np.empty((0, 1, 1), np.float32)
    correction.plan(SQUARED, supervision, Schedule.learning(np.arange(3000)), no_margins)()
    exact = np.linalg.lstsq(features, added)[0]
    np.testing.assert_allclose(correction.estimate.coefficients, exact, atol=0.02)
    assert correction.earning(np.array([0, 0, 1, 1, 2, 2]), fixed={0}) == {0, 1}


@pytest.mark.parametrize("options", [{}, {"time": None, "ignore": "at", "task": "regress"}])
def test_batches_and_saving_do_not_matter(table, monkeypatch, options):
    monkeypatch.setattr("eddyline.models.linear.live.AUDITION", 3000)
    whole, cut = settled(table, **options), settled(table, **options)
    cuts = [1, 15, 16, 511, 513, 2999, 3000, 4100]
    np.testing.assert_array_equal(followed(whole, table)[0], followed(cut, table, cuts=cuts)[0])
    assert whole.to_bytes() == cut.to_bytes()
    history = whole.learner.live.history
    kept = {(f.kind, f.key): kept for f, kept in zip(history.families, history.kept, strict=True)}
    assert kept["outcomes", (("shop", "category"),)]
    assert not kept["activity", (("shop", "category"),)]


def test_a_label_that_is_not_due_changes_no_prediction(table):
    labels = np.array(table["y"]).copy()
    labels[4500] = 1 - labels[4500]
    other = table.set_column(3, "y", pa.array(labels))
    ours, theirs = (followed(settled(table), rows, delay=50)[0] for rows in (table, other))
    assert np.flatnonzero((ours != theirs).any(axis=1))[0] == 4551


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_labels_that_are_noise_score_as_the_base_rate_does(table, share):
    noise = table.set_column(3, "y", pa.array(np.random.default_rng(1).random(ROWS) < share))
    result = ed.learn(noise, label="y", time="at")
    ratio = result.progressive["log_loss"] / result.progressive["baseline_log_loss"]
    assert 0.999 < ratio < 1.03
    assert result.model.describe()["history"] == result.model.describe()["crosses"] == []


def test_a_long_delay_does_not_make_the_correction_overshoot(table):
    rare = table.set_column(3, "y", pa.array(np.random.default_rng(0).random(ROWS) < 0.13))
    scores, _ = followed(settled(rare), rare, delay=1200)
    np.testing.assert_allclose(scores[1200:, 1].reshape(4, -1).mean(axis=1), 0.13, atol=0.025)


def test_the_live_member_fades_when_labels_stop(table):
    model = settled(table)
    scores, _ = followed(model, table, labels=5000)
    gaps = np.abs(scores - model.learner.scores(model.pipeline.rows(table)))[:, 1]
    assert gaps[5012:5030].mean() > 0.05
    assert gaps[5000 + 288 :].max() < 1e-4  # a day later


def test_a_pause_that_is_usual_does_not_fade_it():
    table = shops(seed=1)
    days, moments = np.divmod(np.arange(ROWS), 200)
    table = table.set_column(0, "at", stamps(days * DAY + moments * 2 * MINUTE))
    model = settled(table)
    followed(model, table)
    later = [table[-200:].set_column(0, "at", stamps([d * DAY] * 200)) for d in (30, 45)]
    rows = [model.pipeline.rows(each) for each in later]
    morning, fortnight = (abs(model.learner.live_scores(r) - model.learner.scores(r)) for r in rows)
    assert morning.mean() > 0.05 > 1e-4 > fortnight.max()


def test_a_row_gets_the_same_answer_alone_and_reading_changes_nothing(trained):
    later, saved = shops(ROWS + 50)[ROWS:], trained.to_bytes()
    for answer in (trained.learner.scores, trained.learner.live_scores):
        alone = [answer(trained.pipeline.rows(later[n : n + 1]))[0] for n in range(50)]
        np.testing.assert_array_equal(answer(trained.pipeline.rows(later)), alone)
    assert trained.to_bytes() == saved


def test_the_last_hours_hardly_move_a_saved_model():
    table = shops(mood=0)
    stormy = table.set_column(
        3, "y", pa.array(np.array(table["y"]) | (np.arange(ROWS) > ROWS - 72))
    )
    model = settled(stormy)
    followed(model, stormy)
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(0.5, abs=0.1)


def test_a_saved_model_is_not_misled_by_labels_that_come_in_spells():
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.random(ROWS) < 0.03) % 2
    columns = {"at": stamps(np.arange(ROWS) * 10 * MINUTE), "x": rng.normal(size=ROWS) + y / 2}
    table = pa.table({**columns, "y": y})
    model = Model("y", time="at").partial_fit(table[:4500])
    assert losses(model.predict_proba(table[4500:]), 1.0 * y[4500:]).mean() < 0.69


def test_a_saved_model_follows_a_change_that_lasts():
    table = shops(12_000, mood=0)
    flipped = np.array(table["y"]) ^ (np.arange(12_000) > 8000)
    model = Model("y", time="at").partial_fit(table.set_column(3, "y", pa.array(flipped)))
    high, low = model.predict_proba([{"x": 1.5}, {"x": -1.5}])[:, 1]
    assert high < 0.35 < 0.65 < low


def test_both_scores_are_known(table, trained):
    alone = trained.learner.left_alone()["log_loss"]
    assert loss_of(table) < alone < math.log(2)


def test_the_order_of_rows_that_share_a_time_gives_nothing_away():
    table = shops(mood=0)
    table = table.set_column(0, "at", stamps(np.arange(ROWS) // 40 * HOUR))
    positives_last = table.sort_by([("at", "ascending"), ("y", "ascending")])
    ours, theirs = (
        ed.learn(rows, label="y", time="at", label_delay="2h").progressive["log_loss"]
        for rows in (table, positives_last)
    )
    assert 0.99 * ours < theirs < 1.02 * ours


def test_the_lines_of_one_order_count_one_another():
    rng = np.random.default_rng(0)
    order = np.cumsum(rng.random(ROWS) < 0.2)
    customer = rng.integers(300, size=ROWS)[order]
    first = np.diff(order, prepend=-1)
    columns = {"at": stamps(order * HOUR), "customer": [f"c{n}" for n in customer]}
    result = ed.learn({**columns, "y": drawn(rng, 4.0 * first - 3)}, label="y", time="at")
    assert result.progressive["log_loss"] < 0.75 * result.progressive["baseline_log_loss"]


def test_a_pair_of_keys_can_be_named():
    rng = np.random.default_rng(0)
    user, item = rng.integers(30, size=(2, ROWS))
    again = rng.random(ROWS) < 0.3  # the same user and item as ten rows before
    for row in np.flatnonzero(again[10:]) + 10:
        user[row], item[row] = user[row - 10], item[row - 10]
    columns = {"at": stamps(np.arange(ROWS) * HOUR // 12), "user": user, "item": item}
    table = pa.table({**columns, "y": drawn(rng, 6.0 * again - 4)})
    options = {"label": "y", "time": "at", "categorical": "user,item"}
    named, auto = (ed.learn(table, history=keys, **options) for keys in ("user:item", "auto"))
    assert named.progressive["log_loss"] < 0.8 * auto.progressive["log_loss"]
    assert named.model.describe()["history"][0]["name"].startswith("user & item: ")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"history": "shpo"}, "shop"),
        ({"history": "none,shop"}, "none"),
        ({"history": "shop:x:at"}, "pairs"),
        ({"history": "shop", "budget": "2KB"}, "no room"),
        ({"history": "shop", "model": "awm"}, "auto can"),
    ],
)
def test_keys_that_cannot_be_used_are_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        ed.learn(table[:100], label="y", time="at", **options)


@pytest.mark.parametrize("budget", [1024, 16_384, 50_000, 2 << 20])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_budget_caps_everything(table, budget, task):
    learner = Model("y", time="at", budget=budget, task=task).partial_fit(table[:600]).learner
    learner.end_race()
    assert 0.9 * budget < learner.nbytes <= budget
    assert len(learner.to_bytes()) < budget + learner.bytes_beside["names"] + 12_000


def test_a_third_class_that_turns_up_late_is_learned(table):
    labels = np.where(np.arange(ROWS) > 4500, np.array(table["x"]) > 1, False)
    table = table.set_column(3, "y", pa.array(np.where(labels, 2, np.array(table["y"]))))
    scores, _ = followed(settled(table, task="classify"), table)
    np.testing.assert_allclose(scores.sum(axis=1), 1, rtol=1e-5)
    assert scores[-500:, 2][labels[-500:]].mean() > 0.7


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_crosses_find_themselves_where_they_help(task):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(4, size=(3, ROWS))
    u, v = rng.normal(size=(2, ROWS))
    margins = 4.0 * ((a + b) % 2) - 2 + 2 * u * v + c - 1.5
    y = drawn(rng, margins) if task == "classify" else margins + rng.normal(size=ROWS)
    table = pa.table({"a": a, "b": b, "c": c, "u": u, "v": v, "y": y})
    found, plain = (
        Model("y", categorical="a,b,c", cross=cross).partial_fit(table) for cross in ((), "none")
    )
    assert sorted(found.describe()["crosses"]) == ["a & b", "u & v"]
    assert plain.describe()["crosses"] == []
    assert any(" & " in feature.name for feature in found.top_features(3))
    assert " & " in ed.predict(found, table[:1], explain=2).table["explanation"][0].as_py()
    ours, theirs = (list(model.learner.left_alone().values()) for model in (found, plain))
    assert ours[0] < 0.75 * theirs[0]


def test_intervals_cover_as_promised_where_errors_grow_with_the_prediction():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 12_000)
    y = 10 * x + x * rng.standard_t(5, len(x))
    model = Model("y").partial_fit({"x": x[:8000], "y": y[:8000]})
    table = ed.predict(model, {"x": x[8000:]}, interval=0.9).table
    inside = (np.array(table["lower"]) <= y[8000:]) & (y[8000:] <= np.array(table["upper"]))
    for part in (x[8000:] < 4, x[8000:] > 7):
        assert inside[part].mean() == pytest.approx(0.9, abs=0.04)
    with pytest.raises(InputError, match="holds 10"):
        Model("y").partial_fit({"x": x[:10], "y": y[:10]}).learner.intervals(x, 0.9)
