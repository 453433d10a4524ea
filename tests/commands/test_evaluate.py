import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import eddyline as ed
from eddyline.cli.app import execute


def visits(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "shop": rng.choice([*"abcd"], rows)})
    amount = 20 + 2 * frame.x + (frame.shop == "b") + rng.normal(size=rows)
    grade = np.array(["low", "fair", "high"])[np.digitize(amount, [19, 21])]
    return frame.assign(amount=amount, grade=grade, fraud=np.where(amount > 21, "yes", "no"))


TRAIN, TEST = visits(500, 0), visits(900, 1)


def model(label, kind="lda", features="x,shop"):
    return ed.learn(TRAIN, label=label, model=kind, features=features, in_order=True).model


@pytest.mark.parametrize(("threshold", "positive"), [(None, None), (0.2, None), (0.7, "no")])
def test_two_classes_equal_scikit_learn(threshold, positive, monkeypatch):
    monkeypatch.setattr("eddyline.sources.sizes.BATCH_ROWS", 400)
    learned = model("fraud")
    saved = learned.to_bytes()
    found = ed.evaluate(learned, TEST, threshold=threshold, positive=positive).to_dict()
    chance = learned.predict_proba(TEST)[:, 0 if positive else 1]
    true, chosen = TEST.fraud == (positive or "yes"), chance >= (threshold or 0.5)
    expected = {
        "log_loss": metrics.log_loss(true, chance),
        "baseline_log_loss": metrics.log_loss(true, np.full(len(true), true.mean())),
        "auc": metrics.roc_auc_score(true, chance),
        "average_precision": metrics.average_precision_score(true, chance),
        "brier": metrics.brier_score_loss(true, chance),
        "accuracy": metrics.accuracy_score(true, chosen),
        "precision": metrics.precision_score(true, chosen),
        "recall": metrics.recall_score(true, chosen),
        "f1": metrics.f1_score(true, chosen),
    }
    assert {key: found["metrics"][key] for key in expected} == pytest.approx(expected, rel=1e-9)
    assert found["confusion"] == metrics.confusion_matrix(true, chosen).tolist()
    assert learned.to_bytes() == saved


def test_many_classes_equal_scikit_learn_and_a_new_one_counts_as_wrong(caplog):
    learned, rows = model("grade"), TEST.copy()
    rows.loc[:9, "grade"], rows.loc[10:19, "grade"] = "odd", None
    found, known = ed.evaluate(learned, rows).to_dict(), rows.dropna()
    chosen = learned.predict(known)
    assert (found["rows"], found["labelled_rows"]) == (900, 890) and "odd" in caplog.text
    assert found["confusion"] == metrics.confusion_matrix(known.grade, chosen).tolist()
    assert [each["recall"] for each in found["by_class"]] == pytest.approx(
        metrics.recall_score(known.grade, chosen, average=None)
    )
    macro = metrics.f1_score(known.grade, chosen, average="macro")
    assert found["metrics"]["macro_f1"] == pytest.approx(macro)


def test_a_quantity_equals_scikit_learn_and_its_worst_segment_is_named():
    learned = model("amount", "ridge")
    rows = TEST.assign(amount=TEST.amount + 4 * (TEST.shop == "c"))
    found, predicted = ed.evaluate(learned, rows).to_dict(), learned.predict(rows)
    assert [found["metrics"][key] for key in ("rmse", "mae", "r2")] == pytest.approx(
        [
            score(rows.amount, predicted)
            for score in (
                metrics.root_mean_squared_error,
                metrics.mean_absolute_error,
                metrics.r2_score,
            )
        ]
    )
    assert [segment["name"] for segment in found["segments"]] == ["shop = c"]
    assert not ed.evaluate(learned, TEST).assessment.segments


def test_against_gives_the_paired_interval():
    weak, strong = model("fraud", features="shop"), model("fraud", features="x")
    found = ed.evaluate(weak, TEST, against=strong).to_dict()["against"]
    true = (TEST.fraud == "yes").to_numpy(int)
    losses = [-np.log(each.predict_proba(TEST)[range(900), true]) for each in (weak, strong)]
    interval = stats.ttest_rel(*losses).confidence_interval()
    ours = found["difference"]["log_loss"]
    assert [ours["low"], ours["high"]] == pytest.approx(interval, rel=1e-3)
    assert found["verdict"] == "worse" and found["metrics"] == ed.evaluate(strong, TEST).metrics
    assert ed.evaluate(weak, TEST, against=weak).assessment.rival.verdict == "not shown to differ"


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (TEST.drop(columns="fraud"), {}, 'No column "fraud"'),
        (TEST.assign(fraud=None), {}, "has a value"),
        (TEST.assign(fraud=TEST.grade), {}, "none of the model's classes"),
        (TEST, {"threshold": 2}, "probability"),
        (TEST, {"against": "grade"}, "the other"),
    ],
)
def test_what_cannot_be_scored_is_refused(rows, options, words):
    options = {key: model(given) if key == "against" else given for key, given in options.items()}
    with pytest.raises(ed.InputError, match=words):
        ed.evaluate(model("fraud"), rows, **options)


def test_the_command_prints_and_writes_a_page_that_keeps_text_as_text(tmp_path, capsys):
    hostile = {"fraud": {"yes": "<script>y"}}
    ed.learn(TRAIN.replace(hostile), label="fraud", model="lda", features="x", out=tmp_path / "m")
    TEST.replace(hostile).to_csv(tmp_path / "t.csv", index=False)
    command = ["evaluate", str(tmp_path / "m"), str(tmp_path / "t.csv")]
    assert execute([*command, "--against", command[1], "--report", str(tmp_path / "page")]) == 0
    assert "→ <script>y" in capsys.readouterr().out
    assert "<script>y" not in (tmp_path / "page").read_text()
    assert execute([*command, "--json"]) == 0
    assert np.sum(json.loads(capsys.readouterr().out)["confusion"]) == 900
