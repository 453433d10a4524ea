import json
import shutil
import subprocess
from datetime import datetime, timedelta

import numpy as np
import pytest

import eddyline
from eddyline import InputError, Model
from eddyline.cli.app import execute
from eddyline.codegen import literals
from eddyline.features.tokens import tokenize

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wconversion", "-Wshadow"]

# Reads events from standard input, a field to a line. It predicts all, learns all, predicts all.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "model.h"

static char buffer[1 << 16], *next;
static const char *words[4096], **next_word;

static inline char *line(void) {
    char *start = next;
    if (!fgets(start, 256, stdin)) exit(0);
    next += strlen(start);
    next[-1] = 0;
    return start;
}

static inline const char *const *some_words(void) {
    const char **start = next_word;
    while (*(*next_word = line())) next_word++;
    *next_word++ = NULL;
    return start;
}

int main(void) {
    for (;;) {
        model_event event = model_blank();
        double scores[MODEL_OUTPUTS];
        next = buffer, next_word = words;
        double weight = atof(line()), label = atof(line());
        FIELDS
        if (weight >= 0 && model_learn(&event, (LABEL)label, weight)) return 1;
        if (weight < 0 && model_predict(&event, scores) < 0) return 2;
        for (int i = 0; weight < 0 && i < MODEL_OUTPUTS; i++) printf("%.17g\n", scores[i]);
    }
}
"""
READERS = {"category": "line()", "number": "atof(line())", "text": "some_words()"}
CALENDAR = ("year", "month", "day", "hour")


@pytest.fixture
def run_c(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("there is no gcc")

    def run(header, source, given="", flags=()):
        (tmp_path / "model.h").write_text(header)
        (tmp_path / "main.c").write_text(source)
        build = ["gcc", *STRICT, *flags, "main.c", "-o", "main", "-lm"]
        built = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        ran = subprocess.run(tmp_path / "main", input=given.encode(), stdout=subprocess.PIPE)
        assert ran.returncode == 0
        return ran.stdout.decode()

    return run


def lines_of(event, facts, weight, label):
    yield from (weight, label)
    for field in facts["fields"]:
        value = event[field["column"]]
        if field["role"] == "text":
            tokens = tokenize([value])
            yield from (*tokens.words(np.arange(len(tokens.hashes))), "")
        else:
            yield {"number": "nan", "category": ""}[field["role"]] if value is None else value
    if facts["time"]:
        yield from (getattr(event[facts["time"]], part) for part in CALENDAR)


def assert_agrees(run_c, model, events, labels, flags=()):
    """The header against the model, and after learning against its twin."""
    exported = eddyline.export(model)
    facts, twin = exported.to_dict(), exported.twin
    fields = [f"event.{f['field']} = {READERS[f['role']]};" for f in facts["fields"]]
    fields += [f"event.{part} = atoi(line());" for part in CALENDAR if facts["time"]]
    source = DRIVER.replace("LABEL", "int" if facts["classes"] else "double")
    targets = list(map(facts["classes"].index, labels)) if facts["classes"] else labels
    asked = [line for event in events for line in lines_of(event, facts, -1, 0)]
    taught = [
        line
        for event, target in zip(events, targets, strict=True)
        for line in lines_of(event, facts, event.get("weight", 1), target)
    ]
    given = "".join(f"{line}\n" for line in (*asked, *taught, *asked))
    printed = run_c(exported.header, source.replace("FIELDS", "\n".join(fields)), given, flags)
    predict = Model.predict_proba if facts["classes"] else Model.predict
    expected = np.stack([predict(model, events), predict(twin.partial_fit(events), events)])
    assert np.abs(expected[1] - expected[0]).max() > 0.01
    found = np.array(printed.split(), float).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * max(expected.std(), 1))


@pytest.fixture(scope="module")
def simulated():
    rng, events = np.random.default_rng(0), []
    for index in range(18_000):
        user, price, stars = int(rng.zipf(1.3)) % 999, rng.lognormal(), int(rng.integers(1, 6))
        words = rng.zipf(1.5, rng.integers(6)) % 99
        signal = user % 3 + np.log(price) + (1 in words) + rng.normal()
        events.append(
            {
                "at": datetime(2023, 12, 25) + timedelta(minutes=7 * index),
                "user_id": [f"{user}", f"{user}.0", f" é{user} ", None][index % 4],
                "price": price if index % 9 else None,
                "stars": stars,
                "note": " ".join(f"W{word}" for word in words),
                "weight": [1, 0.5, 3, 1, 40][index % 5],
                "two": "spam" if signal > 1.5 else "ham",
                "many": "edcba"[int(np.clip(signal, 0, 4))],
                "count": int(abs(signal)),
                "amount": 100 + 20 * signal,
            }
        )
    return events


@pytest.mark.parametrize(
    ("label", "kind", "settings", "rows"),
    [
        ("two", "auto", {}, 17_000),
        ("many", "auto", {}, 17_000),
        ("amount", "auto", {}, 17_000),
        ("two", "auto", {"class_weight": "balanced"}, 500),
        ("amount", "auto", {"lasting": False}, 5000),
        ("count", "auto", {"loss": "poisson"}, 5000),
        ("many", "awm", {"negatives": 2, "l1": 1e-4}, 8000),
        ("many", "awm", {"loss": "hinge", "adaptive": True, "l1": 1e-4}, 5000),
        ("amount", "awm", {"l2": 0}, 5000),
        ("two", "wm", {"class_weight": {"spam": 2}}, 5000),
        ("many", "hashing", {}, 5000),
    ],
)
def test_it_predicts_as_python_does_before_and_after_learning(
    run_c, simulated, label, kind, settings, rows
):
    options = {"features": "user_id,price,stars,note", "text": "note", "categorical": "user_id"}
    options |= {"cross": "stars:price,user_id:hour", "time": "at", "timezone": "Asia/Kolkata"}
    model = Model(label, kind, budget="8KB", set=settings, weight="weight", seed=3, **options)
    later = simulated[rows : rows + 1000]
    assert_agrees(run_c, model.partial_fit(simulated[:rows]), later, [row[label] for row in later])


def test_it_agrees_on_real_flights_when_optimised(run_c, real):
    import pyarrow.parquet as pq

    flights = pq.read_table(real("nycflights13/flights.parquet"))[:31_000].drop_null()
    features = "carrier,origin,dest,tailnum,flight,hour,distance"
    model = Model("arr_delay > 15", features=features, time="sched_dep", budget="128KB")
    later = flights[20_000:].to_pylist()
    late = [flight["arr_delay"] > 15 for flight in later]
    assert_agrees(run_c, model.partial_fit(flights[:20_000]), later, late, ["-O2"])


def test_the_crosses_that_were_found_are_in_the_header(run_c, simulated):
    events = [row | {"odd": (row["stars"] + row["at"].hour // 12) % 2} for row in simulated[:5000]]
    model = Model(
        "odd", features="stars,price", time="at", budget="64KB", weight="weight"
    ).partial_fit(events[:4500])
    assert "at.hour & stars" in model.describe()["crosses"]
    later = [row | {"odd": row["stars"] % 2} for row in events[4500:]]
    assert_agrees(run_c, model, later, [row["odd"] for row in later])


def test_users_names_stay_text(run_c):
    names = ["int", "Int!", "*/ #error", "東京", "a\\\n??/", "{{ 1 }}", "eddy_state"]
    classes = ['"); }', "*/\n#error ??/", "é\\"]
    rows = [{**dict.fromkeys(names, label), "*/": label} for label in classes * 5]
    model = Model("*/").partial_fit(rows)
    source = r"""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
            for (int i = 0; model_class_name(i); i++) printf("%s|", model_class_name(i));
        }
    """
    assert run_c(eddyline.export(model).header, source).split("|")[:-1] == model.classes_.tolist()


def test_numbered_features_are_taken_and_too_many_are_refused(run_c, tmp_path):
    (tmp_path / "rows.libsvm").write_text("1 3:0.5 70:2\n-1 4:1 70:1\n" * 20)
    model = Model(budget="2KB").partial_fit(tmp_path / "rows.libsvm")
    source = r"""
        #include <stdio.h>
        #define MODEL_MAX_WORDS 2
        #include "model.h"
        int main(void) {
            uint32_t indexes[] = {3, 70, 71};
            float values[] = {0.5f, 2, 1};
            model_event event = {{indexes, values, 2}};
            double scores[2];
            int likeliest = model_predict(&event, scores);
            printf("%d %f %d ", likeliest, scores[1], model_learn(&event, 2, 1));
            event.sparse_features.count = 3;
            printf("%d %d", model_predict(&event, scores), (int)sizeof model_state);
        }
    """
    *printed, size = map(float, run_c(eddyline.export(model).header, source).split())
    expected = model.predict_proba(tmp_path / "rows.libsvm")[0, 1]
    assert printed == pytest.approx([1, expected, -1, -1], abs=1e-5)
    assert size <= 2048 + 100


def test_every_float_is_written_exactly():
    floats = np.random.default_rng(0).integers(0x7F800000, size=2000, dtype=np.uint32).view("f4")
    written = [literals.float32(value) for value in floats]
    assert [np.float32(text[:-1]) for text in written] == floats.tolist()
    assert all("." in text or "e" in text for text in written)


def test_the_command_names_things_after_the_file_and_spares_its_input(simulated, tmp_path, capsys):
    saved, header = tmp_path / "m.eddy", tmp_path / "2 Door-lock.h"
    Model("two", features="price", budget="1KB").partial_fit(simulated[:100]).save(saved)
    assert execute(["export", str(saved), "--out", str(header), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["fields"][0]["field"] == "num_price"
    assert "still racing" in printed.err and "model_2_door_lock_predict" in header.read_text()
    assert execute(["export", str(saved), "--out", str(saved)]) == 2


def test_other_kinds_are_refused_with_those_that_can_be_exported(simulated):
    with pytest.raises(InputError, match="auto, awm, wm or hashing"):
        eddyline.export(Model("two", "knn", features="price").partial_fit(simulated[:100]))
