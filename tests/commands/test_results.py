from dataclasses import dataclass

from eddyline.commands.results import Result
from eddyline.commands.watching import WatchResult
from tests.records import HOSTILE, record


@dataclass(frozen=True)
class Counted(Result):
    features: list

    def _facts(self):
        return {"rows": 12_000, "progressive": {"log_loss": 0.51234}, "features": self.features}


def test_a_result_prints_in_one_line():
    assert repr(Counted([0] * 999)) == "<Counted: rows=12,000, log_loss=0.5123>"


def test_a_notebook_gets_short_tables_in_which_text_stays_text():
    html = Counted([{"feature": HOSTILE, "weight": n} for n in range(100)])._repr_html_()
    assert html.count("&lt;/script&gt;") == 12
    assert "and 88 more" in html
    assert "<img" not in html


def test_a_watch_shows_its_verdict_and_its_report():
    result = WatchResult(record(), None, None, None)
    assert repr(result) == f"<WatchResult: {result.record.verdict()}>"
    assert result._repr_html_().startswith('<iframe sandbox="allow-scripts"')
