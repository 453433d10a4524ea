"""We delete or replace only what we wrote."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline.base import files
from eddyline.base.errors import InputError
from eddyline.runtime.sinks import prediction_files
from tests.live.runs import OPTIONS, contents, predictions, visits, write
from tests.operations.conftest import ROWS

VISITS = visits()
FEW = VISITS[:300]


def run(source, out, **options):
    return eddyline.run(source, out=out, **(OPTIONS | options))


def plant(folder, name):
    """Someone else's file."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"mine": [1]}), path)
    else:
        path.write_text('{"command": "run", "mine": true}\n')
    return path


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ["options.json", "predictions/00000000.parquet", "predictions/notes.txt"],
        [".eddyline-lock", "report.html"],
        ["checkpoint.eddy"],
        ["waiting/list.arrow"],
        ["journal.sqlite"],
        ["outbox.json"],
    ],
)
def test_a_folder_with_someone_else_s_files_is_refused(tmp_path, names, restart):
    planted = {path: path.read_bytes() for path in (plant(tmp_path, name) for name in names)}
    planted.pop(tmp_path / ".eddyline-lock", None)
    with pytest.raises(InputError, match="isn't from an earlier run"):
        run(FEW, tmp_path, restart=restart)
    assert contents(tmp_path) == planted


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "name",
    ["report.html", "replaced-model.eddy", "windows.parquet", "predictions/00000007.parquet"],
)
def test_so_is_our_folder_with_someone_else_s_file_under_one_of_our_names(out, name, restart):
    plant(out, name)
    before = contents(out)
    with pytest.raises(InputError, match=f"{Path(name).name} isn't from an earlier run"):
        run(VISITS, out, restart=restart)
    assert contents(out) == before


def test_restart_leaves_other_files_in_our_subfolders(out):
    planted = [plant(out, name) for name in ("predictions/.mine.parquet", "waiting/notes.txt")]
    run(FEW, out, restart=True)
    assert all(map(Path.exists, planted)) and len(predictions(out)) == len(FEW)


def test_a_folder_of_the_user_s_own_versions_is_no_obstacle(tmp_path):
    (tmp_path / "versions").mkdir()
    assert run(write(FEW, tmp_path / "versions" / "a.csv"), tmp_path).new_rows == len(FEW)


def test_a_model_saved_in_a_monitor_s_folder_isn_t_the_run_s(tmp_path, finished):
    eddyline.monitor(FEW, out=tmp_path, time="at")
    shutil.copy(finished / "model.eddy", tmp_path)
    eddyline.monitor(FEW, out=tmp_path, time="at", restart=True)
    with pytest.raises(InputError, match=r"model\.eddy isn't from an earlier run"):
        run(FEW, tmp_path, restart=True)
    assert (tmp_path / "model.eddy").read_bytes() == (finished / "model.eddy").read_bytes()


def test_a_folder_that_lost_its_checkpoint_asks_for_a_restart(out):
    (out / "checkpoint.eddy").unlink()
    before = contents(out)
    with pytest.raises(InputError, match=r"checkpoint\.eddy is gone.*restart"):
        run(FEW, out)
    assert contents(out) == before
    assert run(FEW, out, restart=True).new_rows == len(FEW)


def test_a_run_that_was_killed_before_its_first_checkpoint_needs_none(tmp_path):
    def stream():
        yield FEW
        shutil.copytree(tmp_path / "out", tmp_path / "killed")

    run(stream(), tmp_path / "out")
    assert not (tmp_path / "killed" / "checkpoint.eddy").exists()
    assert run(FEW, tmp_path / "killed").new_rows == len(FEW)


@pytest.mark.parametrize("pattern", ["", "*"])
def test_a_run_in_its_own_folder_of_data_goes_on(tmp_path, pattern):
    for day in range(2):
        write(VISITS[300 * day : 300 * (day + 1)], tmp_path / f"day{day}.csv")
        assert run(str(tmp_path / pattern), tmp_path).new_rows == 300


@pytest.mark.parametrize("name", ["incidents.jsonl", "predictions/00000000.parquet"])
def test_a_cut_file_is_named_and_either_cure_works(tmp_path, out, name):
    os.truncate(out / name, 100)
    before = contents(out)
    with pytest.raises(InputError, match=f"{Path(name).name} is damaged.*[Dd]elete it"):
        run(VISITS[:ROWS], out)
    assert contents(out) == before

    run(FEW, shutil.copytree(out, tmp_path / "copy"), restart=True)
    (out / name).unlink()
    assert run(VISITS[: ROWS + 10], out).new_rows == 10


@pytest.mark.parametrize(
    "words",
    [
        "learn a.csv --label bought --out",
        "tune a.csv --label bought --out",
        "tune a.csv --label bought --report",
        "explore a.csv --out",
        "explore a.csv --report",
        "profile a.csv --time at --out",
        "predict m.eddy a.csv --out",
        "merge m.eddy m.eddy --out",
        "export m.eddy --out",
        "export m.eddy --out m.h --twin",
        "demo --data",
    ],
)
def test_no_command_writes_over_data(command, finished, words):
    shutil.copy(finished / "model.eddy", "m.eddy")
    write(FEW, Path("a.csv"))
    data = write(FEW[:10], Path("b.csv")).read_bytes()
    outcome = command(*words.split(), "b.csv")
    assert outcome.status == 2 and "b.csv exists, and isn't" in outcome.err
    assert Path("b.csv").read_bytes() == data


def test_save_replaces_only_a_summary_or_an_empty_file(tmp_path, finished):
    model = eddyline.load(finished / "model.eddy")
    with pytest.raises(InputError, match="exists, and isn't a model"):
        model.save(plant(tmp_path, "notes.eddy"))
    with pytest.raises(InputError, match="a device or a pipe"):
        os.mkfifo(tmp_path / "pipe")
        model.save(tmp_path / "pipe")

    target, link = tmp_path / "private.eddy", tmp_path / "link.eddy"
    target.touch(0o600)
    link.symlink_to(target)
    for _ in range(2):
        model.save(link)
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.read_bytes() == model.to_bytes()


@pytest.fixture
def as_on_windows(monkeypatch):
    """Simulates the rule that a file can't be deleted, renamed or replaced while it is open."""
    if not Path("/proc/self/fd").exists():
        pytest.skip("open files can't be listed here")

    def refusing(function, paths):
        def call(*arguments, **options):
            held = Path("/proc/self/maps").read_text().split()
            for descriptor in Path("/proc/self/fd").iterdir():
                with suppress(OSError):
                    held.append(str(descriptor.readlink()))
            if any(os.path.realpath(path) in held for path in arguments[:paths]):
                raise PermissionError(13, "The file is being used by another process")
            return function(*arguments, **options)

        return call

    for name, paths in {"replace": 2, "rename": 2, "unlink": 1, "remove": 1}.items():
        monkeypatch.setattr(os, name, refusing(getattr(os, name), paths))
    monkeypatch.setattr(files, "_PAUSES_FOR_READERS", ())


@pytest.mark.usefixtures("as_on_windows")
class TestWhereOpenFilesCannotBeReplaced:
    def test_a_failed_first_command_leaves_no_folder(self, tmp_path):
        with pytest.raises(InputError, match="No column"):
            run(FEW, tmp_path / "new", label="bougth")
        assert not (tmp_path / "new").exists()

    def test_retention_deletes_the_files_that_it_has_read(self, tmp_path, monkeypatch):
        monkeypatch.setattr(prediction_files, "FILE_ROWS", 1000)
        run(VISITS[:5000], tmp_path, retention="3h")
        assert predictions(tmp_path)["row"][0].as_py() == 3000

    def test_results_that_a_reader_holds_are_updated_once_it_lets_go(self, out, caplog):
        names = ("predictions/00000000.parquet", "checkpoint.eddy", "windows.parquet")
        with (out / names[0]).open(), (out / names[1]).open(), (out / names[2]).open():
            assert [run(VISITS[: ROWS + n], out).new_rows for n in (10, 20)] == [10, 10]
            assert len(predictions(out)) == ROWS and "is out of date" in caplog.text
        run(VISITS[: ROWS + 20], out)
        assert predictions(out)["row"].to_pylist() == list(range(ROWS + 20))
        assert [path.name for path in out.rglob(".*")] == [".eddyline-lock"]

    def test_a_restart_that_a_reader_blocks_changes_nothing(self, out):
        before = contents(out)
        with (out / "windows.parquet").open(), pytest.raises(InputError, match="Close it"):
            run(FEW, out, restart=True)
        assert contents(out) == before

    def test_an_output_that_a_reader_holds_is_named(self, out):
        with (out / "model.eddy").open(), pytest.raises(InputError, match="has it open"):
            eddyline.load(out / "model.eddy").save(out / "model.eddy")
