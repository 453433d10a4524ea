import eddyline
from eddyline.base import cores
from eddyline.loop import trainer
from eddyline.runtime.sinks import prediction_files
from tests.live.runs import SMALL, visits, write


def test_a_second_core_changes_no_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_STRIDE", 500)
    monkeypatch.setattr(prediction_files, "FILE_ROWS", 2000)
    rows = visits(24_000, seconds=6)
    for start in range(0, len(rows), 6000):
        write(rows[start : start + 6000], tmp_path / f"part-{start:05}.csv")
    found = []
    for count in (1, 2):
        monkeypatch.setattr(cores, "usable_cores", lambda count=count: count)
        out = tmp_path / f"on-{count}"
        assert eddyline.run(str(tmp_path / "part-*.csv"), out=out, **SMALL).record.trials
        named = ("checkpoint.eddy", "options.json")  # these hold the run's own name and folder
        found.append(
            {
                path.relative_to(out): path.read_bytes()
                for path in out.rglob("*.*")
                if path.name not in named
            }
        )
    assert found[0] == found[1] != {}
