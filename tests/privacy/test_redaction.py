import pickle
import shlex
import stat

import pyarrow as pa
import pytest

from eddyline import Model
from eddyline.base.errors import InputError
from eddyline.base.options import Reading
from eddyline.base.redaction import KEY_VARIABLE, NO_REDACTION
from eddyline.sources import open_source
from tests.privacy.planted import KEY, OTHER_KEY, REDACT, hash_of, visits, write

VISITS = visits(days=8, daily=40)


def read(what, redact):
    tables = open_source(what, Reading(redact=redact)).batches()
    return [row for table in tables for row in table.to_pylist()]


def test_one_value_has_one_hash_however_it_is_stored(tmp_path):
    (path := tmp_path / "ids.csv").write_text("ID,n\n 7 ,1\n7.0,2\nNA,3\n")
    expected = [hash_of("7"), hash_of("7"), None]
    assert [row["ID"] for row in read(path, "id")] == expected
    for values in ([7, 7, None], [7.0, 7.0, float("nan")], ["7", "7.0 ", ""]):
        assert [row["id"] for row in read({"id": values}, "id")] == expected


def test_each_item_of_a_list_is_hashed():
    lists = pa.array([["x"], ["a", "b"], None, [], ["a"]])[1:]
    a, b = map(hash_of, "ab")
    assert NO_REDACTION.including(["tags"]).hashed(lists).to_pylist() == [[a, b], None, [], [a]]


def test_a_value_is_hashed_in_any_shape_or_spelling_of_its_column(tmp_path):
    shapes = [{"user": {"email": "x"}}, {"USER": {"Email": "x"}}, {"user": [{"email": "x"}]}]
    (path := tmp_path / "twice.csv").write_text("email,email\nx,x\n")
    rows = read(shapes, "user.email") + read(path, "email")
    found = [value for row in rows for value in row.values() if value]
    x = hash_of("x")
    assert found == [x, x, [hash_of("email=x")], x, x]


def test_a_file_that_renames_a_redacted_column_is_refused(tmp_path):
    (tmp_path / "1.csv").write_text("email,n\nx,1\n")
    (tmp_path / "2.csv").write_text("n\n2\n")
    assert len(read(tmp_path, "email")) == 2
    (tmp_path / "3.csv").write_text("e-mail,n\nx,3\n")
    with pytest.raises(InputError, match='lacks the redacted column "email"'):
        read(tmp_path, "email")


def test_one_event_is_predicted_as_in_a_batch():
    model = Model("bought", features="user.email,phone,page", redact=REDACT).partial_fit(VISITS)
    singly = [model.predict_proba(visit)[0, 1] for visit in VISITS[:20]]
    assert singly == pytest.approx(model.predict_proba(VISITS[:20])[:, 1])
    assert max(singly) > 0.5 > min(singly)
    assert model.partial_fit([{"page": "a", "bought": 0}]).rows == len(VISITS) + 1


def test_a_model_refuses_a_typo_and_a_source_that_is_open_in_the_clear():
    with pytest.raises(InputError, match='No column "phnoe"'):
        Model("bought", redact="phnoe").partial_fit(VISITS)
    with pytest.raises(InputError, match="without redacting"):
        Model("bought", redact="phone").partial_fit(open_source(VISITS))


def test_the_key_is_made_once_and_for_its_owner_alone(key, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    read({"id": [7]}, ())
    assert not key.exists()
    first, secret = read({"id": [7]}, "id"), key.read_text().strip()
    assert first == read({"id": [7]}, "id") == [{"id": hash_of("7", secret)}]
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert list(key.parent.iterdir()) == [key]
    monkeypatch.setenv(KEY_VARIABLE, secret)
    assert read({"id": [7]}, "id") == first


def test_a_lost_key_is_not_replaced_and_a_short_one_is_refused(key, monkeypatch):
    model = Model("bought", redact="phone").partial_fit(VISITS)
    assert KEY.encode() not in pickle.dumps(model)
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(InputError, match="there is no key here"):
        model.predict(VISITS[0])
    assert not key.exists()
    monkeypatch.setenv(KEY_VARIABLE, "")
    with pytest.raises(InputError, match="shorter than 16"):
        model.predict(VISITS[0])


@pytest.fixture
def typed(command, tmp_path):
    write(VISITS, tmp_path / "v.jsonl")
    return lambda line, status=0: " ".join(command(*shlex.split(line), status=status).split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("learn v.jsonl --label bought --redact phnoe", 'No column "phnoe"'),
        ("explore v.jsonl --redact user.mail", 'No column "user.mail"'),
        ("learn v.jsonl --label 'risk > 0.5' --redact RISK", "needed for learning"),
        ("learn v.jsonl --label bought --weight risk --redact risk", "needed for learning"),
        ("learn v.jsonl --label bought --numeric risk --redact risk", "needed for --numeric"),
        ("run v.jsonl --label bought --time time --redact time", "needed for --time"),
        ("monitor v.jsonl --score risk --redact risk", "needed for --score"),
        ("explore v.jsonl --label bought --redact bought", "needed for --label"),
        ("explain v.jsonl --label 'risk > 0.5' --redact risk", "needed for --label"),
        ("compare v.jsonl --by 'page = a' --redact page", "needed for --by"),
    ],
)
def test_a_column_that_is_absent_or_needed_is_refused(typed, line, cause):
    assert cause in typed(line, status=2)


def test_what_was_saved_in_the_clear_is_not_passed_off_as_redacted(typed):
    typed("learn v.jsonl --label bought --out m.eddy")
    typed("explore v.jsonl --label bought --out t.eddy")
    typed("profile v.jsonl --window 100 --out p.eddy")
    for line in ("predict m.eddy v.jsonl", "forget t.eddy v.jsonl --out u.eddy", "learn t.eddy"):
        assert "without redacting" in typed(f"{line} --redact phone", status=2)
    for line in ("explore t.eddy", "monitor p.eddy"):
        assert "without redacting" in typed(f"{line} --redact phone", status=2)
    for line in ("learn v.jsonl --from m.eddy", "monitor v.jsonl --reference p.eddy"):
        assert "redaction (none" in typed(f"{line} --redact phone", status=2)
    assert hash_of("zqvisitsecret0") in typed("predict m.eddy v.jsonl --keep visit --redact visit")


def test_another_key_is_refused(typed, monkeypatch):
    makers = {"m": "learn --label bought", "t": "explore", "p": "profile --window 100"}
    run = "run v.jsonl --label bought --window 100 --redact phone --out run"
    typed(run)
    assert "no new rows" in typed(run.replace("phone", "PHONE"))
    for name, secret in (("1", KEY), ("2", OTHER_KEY)):
        monkeypatch.setenv(KEY_VARIABLE, secret)
        for kind, line in makers.items():
            typed(f"{line} v.jsonl --redact phone --out {kind}{name}.eddy")
    for line in (
        *(f"merge {kind}1.eddy {kind}2.eddy --out both.eddy" for kind in makers),
        "predict m1.eddy v.jsonl",
        "learn v.jsonl --from m1.eddy",
        "forget t1.eddy v.jsonl --out less.eddy",
        "monitor v.jsonl --redact phone --reference p1.eddy",
        run,
    ):
        assert "under key" in typed(line, status=2)
    assert "would need the key" in typed("export m2.eddy --out m.h", status=2)
