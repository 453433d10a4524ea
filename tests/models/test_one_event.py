import copy
import gc
import pickle
import threading
import weakref
from datetime import datetime, timedelta

import numpy as np
import pytest

from eddyline import InputError, Model
from eddyline.models import model as model_module

START = datetime(2024, 3, 9)


def stream(count, *, moving=False, text=False):
    """Simulated visits. With `moving`, the amounts change their unit and a column comes late."""
    rng = np.random.default_rng(0)
    events = []
    for row in range(count):
        shop = rng.zipf(1.5) % 500
        door = str(rng.choice(["front", "back", "side"]))
        amount = rng.normal(50, 10)
        liked = ((shop == 1) == (door == "back")) != (rng.random() < 0.1)
        event = {
            "at": (START + timedelta(minutes=row)).isoformat(),
            "shop": f"Shop {shop}",
            "door": door,
            "amount": None if row % 50 == 7 else amount * (100 if moving and row > 4200 else 1),
            "liked": str(rng.choice(["yes", "YES"])) if liked else "no",
            "spent": None if row % 40 == 9 else amount * liked - 1,
            "mood": str(rng.choice(["calm", "glad", "sour"][: 2 + (row > 20)])),
            "times": int(rng.poisson(1 + liked)),
        }
        if text:
            event["user"] = {"note": " ".join(rng.choice(["so", "good", f"w{row // 400}"], 7))}
        if moving and row > 4400:
            event["floor"] = row % 3
        events.append(event)
    return events


@pytest.fixture
def tables(monkeypatch):
    """Has an item for each time that a model has gone the way of a table."""
    opened = []
    open_source = model_module.open_source
    monkeypatch.setattr(
        model_module, "open_source", lambda *given: opened.append(1) or open_source(*given)
    )
    return opened


def assert_alike(single, whole, events):
    assert single.rows == whole.rows
    assert single.pipeline.encoder.fields == whole.pipeline.encoder.fields
    assert single.top_features(300) == whole.top_features(300)
    assert single.learner.to_bytes() == whole.learner.to_bytes()
    np.testing.assert_array_equal(single.predict(events), whole.predict(events))


@pytest.mark.parametrize(
    ("label", "options", "kinds", "start", "stop"),
    [
        ("liked", {"time": "at"}, {}, 1, 1100),
        ("liked", {"time": "at", "timezone": "America/New_York"}, {"moving": True}, 4000, 5600),
        ("liked", {"budget": "64KB"}, {"text": True}, 4090, 4700),
        ("amount > 60", {"weight": "times", "ignore": "spent"}, {}, 4100, 4400),
        ("spent", {"time": "at"}, {}, 1, 600),
        ("times", {"task": "regress", "set": "loss=poisson"}, {}, 200, 600),
        ("mood", {}, {}, 1, 300),
        ("liked", {"kind": "awm"}, {}, 200, 400),
        ("liked", {"set": "class_weight=balanced"}, {}, 200, 400),
    ],
)
def test_learning_one_dict_at_a_time_gives_the_model_of_one_batch(
    label, options, kinds, start, stop, tables
):
    events = stream(stop, **kinds)
    single = Model(label, **options).partial_fit(events[:start])
    for row, event in enumerate(events[start:]):
        single.predict(event, live=row % 2 == 0)
        single.partial_fit(event)
    assert len(tables) < 50  # a late column's first values, and what is said of unfamiliar ones
    assert_alike(single, Model(label, **options).partial_fit(events), events[-50:])


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("label", ["liked", "spent", "mood"])
def test_a_prediction_between_two_dicts_is_that_of_the_batch_path(label, live):
    events = stream(5300, moving=True)
    single = Model(label, time="at", features="shop,door,amount").partial_fit(events[:4600])
    whole = single.copy()
    answer = Model.predict if label == "spent" else Model.predict_proba
    for row in range(4600, 5300):
        if row % 100 == 0:
            whole.partial_fit(events[whole.rows : row])
            expected = answer(whole, [events[row]], live=live)
            np.testing.assert_array_equal(answer(single, events[row], live=live), expected)
        single.partial_fit(events[row])
    assert single.pipeline.encoder.field("amount").renewals


def test_dicts_that_are_only_learned_settle_the_model_as_a_batch_does(tables):
    events = stream(4200)
    single = Model(time="at")
    labels = np.array([event.pop("liked") == "no" for event in events])
    weights = np.linspace(0.5, 2, len(events))
    for event, label, weight in zip(events, labels, weights, strict=True):
        single.partial_fit(event, label, weight)
    assert len(tables) == 1
    assert_alike(single, Model(time="at").partial_fit(events, labels, weights), events[-50:])


def test_a_bad_dict_is_refused_at_once_and_loses_no_other():
    model = Model("liked", time="at")
    for event in stream(10):
        model.partial_fit(event)
    with pytest.raises(InputError, match="liked"):
        model.partial_fit({"at": START, "shop": "Shop 1"})
    assert_alike(model, Model("liked", time="at").partial_fit(stream(10)), stream(10))


def test_a_dict_that_is_filled_again_and_again_is_learned_as_it_was():
    events = [{"words": ["so", f"w{row % 9}", "good"], "liked": row % 9 > 4} for row in range(120)]
    single = Model("liked")
    reused = {"words": []}
    for row, event in enumerate(events):
        if row:
            single.predict(reused)
        reused["words"][:] = event["words"]
        reused["liked"] = event["liked"]
        single.partial_fit(reused)
    assert_alike(single, Model("liked").partial_fit(events), events)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_by_itself(duplicate):
    events = stream(4300)
    model = Model("liked").partial_fit(events[:4100])
    for event in events[4100:4200]:
        model.partial_fit(event)
    before = model.predict_proba(events[0])
    twin = duplicate(model)
    for event in events[4200:]:
        twin.partial_fit(event)
    np.testing.assert_array_equal(model.predict_proba(events[0]), before)
    assert_alike(twin, Model("liked").partial_fit(events), events[:50])


def test_a_dict_is_predicted_anew_after_its_learner_is_changed_from_outside():
    events = stream(9000)
    model = Model("liked").partial_fit(events[:4100])
    pipeline = model.pipeline
    model.predict_proba(events[0])
    pipeline.learner.end_race()
    pipeline.learn(next(model_module.open_source(events[4100:]).batches()), 4100)
    np.testing.assert_array_equal(model.predict_proba(events[0]), model.predict_proba(events[:1]))


def test_threads_may_predict_at_once():
    events = stream(1000)
    model = Model("liked").partial_fit(events)
    answers = {}

    def predict(part):
        answers[part] = np.concatenate([model.predict_proba(event) for event in events[part::4]])

    model.predict(events[0])
    threads = [threading.Thread(target=predict, args=[part]) for part in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for part in range(4):
        np.testing.assert_array_equal(answers[part], model.predict_proba(events[part::4]))


@pytest.mark.parametrize("labels", [["no", "yes", "maybe"], [3, 1, 2], [0.5, 9.25, 4.0]])
def test_one_event_is_predicted_as_in_a_batch_even_after_a_class_comes_late(labels):
    events = [{"shop": shop} for shop in "abc"]
    rows = [{**event, "y": label} for event, label in zip(events, labels, strict=True)]
    model = Model("y", task="regress" if 0.5 in labels else "classify")
    for taught in (rows[:2] * 2100, rows * 500):
        batch = model.partial_fit(taught).predict(events)
        assert [model.predict(event)[0] for event in events] == batch.tolist()
    assert batch.tolist() == pytest.approx(labels, abs=0.5)


def test_the_way_for_dicts_keeps_no_learner_alive():
    """A service makes a copy twice a second, and collects its garbage seldom."""
    model = Model("liked").partial_fit(stream(20))
    gc.disable()
    try:
        model.predict(stream(1)[0])
        learner = weakref.ref(model.learner)
        del model
        assert learner() is None
    finally:
        gc.enable()


def test_odd_cells_and_a_column_that_changes_its_role_are_noticed_as_in_a_batch():
    events = [event | {"stock": "unknown"} for event in stream(6400)]
    for row in range(4200, 6400):
        events[row]["stock"] = row % 97 / 4
        events[row]["amount"] = "lots" if row in (4300, 6300) else events[row]["amount"]
    single = Model("liked").partial_fit(events[:4096])
    for event in events[4096:]:
        single.predict(event)
        single.partial_fit(event)
    whole = Model("liked").partial_fit(events[:4096]).partial_fit(events[4096:])
    assert whole.roles["stock"] == "number"
    assert single.pipeline.encoder.seen.odd_cells == {"amount": 2}
    assert_alike(single, whole, events[-50:])
