"""`explain`, `compare` and `pmi` on simulated rows with planted answers, and on real data."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from eddyline import InputError, compare, explain, pmi
from eddyline.insights.pmi import associations


def requests(rows=40_000, seed=0):
    """`os=old` is slow, and so is `region=eu` on `plan=free` alone. Users mean nothing."""
    rng = np.random.default_rng(seed)
    os, region = rng.choice(["old", "new"], rows, p=[0.05, 0.95]), rng.choice(["eu", "us"], rows)
    plan = rng.choice(["free", "a", "b", "c", "d", "e"], rows)
    risk = np.where(os == "old", 0.3, np.where((region == "eu") & (plan == "free"), 0.15, 0.01))
    slow = rng.random(rows) < risk
    user = np.char.add("u", rng.integers(5000, size=rows).astype(str))
    latency = rng.random(rows) + slow
    return pa.table({"os": os, "region": region, "plan": plan, "user": user, "latency": latency})


def piped(table):
    return (table.slice(start, 3000) for start in range(0, len(table), 3000))


class TestExplain:
    def test_planted_causes_come_first_with_exact_figures(self):
        table = requests()
        result = explain(table, label="latency > 1", budget="8KB", min_count=5)
        assert [m.name for m in result.top_features[:2]] == ["os=old", "region=eu & plan=free"]
        old, slow = table["os"].to_numpy() == "old", table["latency"].to_numpy() > 1
        first = result.top_features[0]
        assert (first.support, first.marked) == (old.sum(), (old & slow).sum())
        assert first.relative_risk == pytest.approx(slow[old].mean() / slow[~old].mean())
        counts = (first.marked, first.support, int((slow & ~old).sum()), int((~old).sum()))
        interval = stats.contingency.relative_risk(*counts).confidence_interval()
        assert (first.lower, first.upper) == pytest.approx(interval)
        assert result.protective[0].name == "os=new" and result.protective[0].upper < 1

    def test_a_sorted_file_gives_the_findings_of_the_shuffled_one(self):
        table = requests(9000).append_column("size", [np.random.default_rng(1).random(9000) * 3e6])
        table = table.append_column(
            "bad", [table["size"].to_numpy() / 1e7 > table["latency"].to_numpy()]
        )
        for by in ("bad", "size"):
            result = explain(table.sort_by([(by, "descending")]), label="bad", features="size,os")
            assert result.top_features and result.protective
            for marker in result.top_features + result.protective:
                assert (marker.weight > 0) == (marker.relative_risk > 1)
            ranged = next(
                m for m in result.top_features if m.name.count("size") == 1 and "≤" in m.name
            )
            low, high = map(float, ranged.name.split(" ≤ size < "))
            size = table["size"].to_numpy()
            assert ranged.support == np.count_nonzero((low <= size) & (size < high))

    def test_a_value_with_every_marked_row_has_an_infinite_risk(self):
        rows = [{"os": "old", "slow": n % 2} for n in range(60)] + [{"os": "new", "slow": 0}] * 120
        result = explain(rows, label="slow")
        (risky,), (safe,) = result.top_features, result.protective
        assert (risky.relative_risk, risky.upper, safe.relative_risk) == (math.inf, math.inf, 0)
        assert risky.lower > 5 and safe.upper < 0.2

    def test_accidents_and_pairs_that_add_nothing_are_not_called_causes(self):
        found = explain(requests(), label="latency > 1", top=100).top_features
        assert {marker.name for marker in found if marker.beyond_chance} <= {
            "os=old",
            "plan=free",
            "region=eu",
            "region=eu & plan=free",
        }

    def test_a_percentile_marks_its_share_and_rows_without_a_label_are_left_out(self):
        table = requests(10_000)
        blank = table.set_column(4, "latency", pa.nulls(10_000, pa.float64()))
        result = explain(pa.concat_tables([blank, table]), label="Latency > P99")
        assert (result.rows, result.labelled_rows) == (20_000, 10_000)
        assert result.marked_rows == pytest.approx(100, abs=1)

    def test_a_pipe_gives_the_result_of_a_file(self):
        table = requests(10_000)
        assert explain(piped(table), label="latency > p95") == explain(table, label="latency > p95")

    def test_a_wide_table_pairs_its_strongest_columns(self):
        table, rng = requests(20_000), np.random.default_rng(1)
        for index in range(30):
            table = table.add_column(0, f"c{index}", [rng.choice(["x", "y"], len(table))])
        found = explain(table, label="latency > 1").top_features[:2]
        assert [marker.name for marker in found] == ["os=old", "region=eu & plan=free"]

    def test_words_and_ranges_of_numbers_are_named(self):
        size = np.random.default_rng(0).random(4000)
        notes = np.where(np.arange(4000) % 20, "all is well", "the disk is full")
        table = pa.table({"size": size, "note": notes, "bad": (size > 0.94) | (notes != notes[1])})
        names = [m.name for m in explain(table, label="bad", text="note", top=4).top_features]
        assert "note:disk" in names
        assert any("≤ size <" in name for name in names)

    def test_the_positive_class_is_marked_whichever_comes_first(self):
        rows = [{"os": "old", "state": "up"}] * 50 + [{"os": "new", "state": "down"}] * 150
        result = explain(rows, label="state")
        assert (result.label, result.top_features[0].name) == ("state == up", "os=old")

    @pytest.mark.parametrize(
        ("label", "words"),
        [
            ("plan", "more than two values"),
            ("latency", "more than two values"),
            ("latency > 99", "same for all"),
            ("latency > p999", "p99.9"),
            ("os > p99", "needs numbers"),
            ("latncy > p99", 'mean "latency"'),
        ],
    )
    def test_a_label_that_marks_nothing_is_refused(self, label, words):
        with pytest.raises(InputError, match=words):
            explain(requests(30_000), label=label)


def flows(rows, shares, seed):
    rng = np.random.default_rng(seed)
    ports = rng.choice([*shares, 0], rows, p=[*shares.values(), 1 - sum(shares.values())])
    ports = np.where(ports, ports, rng.integers(1024, 9000, rows))
    return pa.table({"port": ports, "proto": rng.choice(["tcp", "udp"], rows)})


A = flows(50_000, {80: 0.4, 22: 0.01, 23: 0.05}, seed=0)
B = flows(5_000, {80: 0.4, 22: 0.03, 445: 0.03}, seed=1)


class TestCompare:
    @pytest.mark.parametrize("method", ["awm", "count-min"])
    def test_changes_in_both_directions_are_found_in_unequal_streams(self, method):
        found = {d.name: d for d in compare(A, B, budget="32KB", method=method, top=3).top_features}
        assert found.keys() == {"port=22", "port=23", "port=445"}
        counts = [np.sum(table["port"].to_numpy() == 22) for table in (A, B)]
        assert [found["port=22"].count_a, found["port=22"].count_b] == counts
        assert found["port=22"].ratio == pytest.approx(10 * counts[1] / counts[0])
        assert found["port=23"].weight < 0 < found["port=445"].weight

    @pytest.mark.parametrize(("shift", "spread"), [(0.2, 1), (0, 1.4)])
    def test_a_number_is_tested_as_a_number(self, shift, spread):
        rng = np.random.default_rng(0)
        a, b = ({name: rng.normal(size=2000) for name in "xyz"} for _ in "ab")
        b["x"] = np.sort(b["x"] * spread + shift)
        result = compare(a, b)
        (found,) = result.numbers
        assert (found.name, found.mean_b) == ("x", pytest.approx(b["x"].mean()))
        assert found.ks == pytest.approx(stats.ks_2samp(a["x"], b["x"]).statistic)
        (item,) = (item for item in result.top_features if item.name.startswith("x > "))
        assert item.count_b == np.count_nonzero(b["x"] > float(item.name[4:]))
        assert not compare(a, b, ignore="x").numbers

    def test_swapping_the_streams_inverts_the_ratios(self):
        there, back = (compare(*pair, top=3).top_features for pair in ((A, B), (B, A)))
        assert [d.ratio for d in there] == pytest.approx([1 / d.ratio for d in back])

    @pytest.mark.parametrize("rows", [500, 5000, 50_000])
    def test_streams_from_one_distribution_do_not_differ(self, rows):
        assert not compare(A, flows(rows, {80: 0.4, 22: 0.01, 23: 0.05}, seed=2)).top_features

    @pytest.mark.parametrize("by", ["month", "month > 6"])
    def test_one_piped_source_split_by_a_column_is_as_two(self, by):
        both = pa.concat_tables(
            t.append_column("month", [[m] * len(t)]) for t, m in ((B, 7), (A, 6))
        )
        assert compare(piped(both), by=by).top_features == compare(A, B).top_features

    def test_a_cross_alone_compares_only_its_combinations(self):
        names = [d.name for d in compare(A, B, cross="port:proto", top=50).top_features]
        assert "port=445 & proto=tcp" in names
        assert all(" & " in name for name in names)

    def test_a_column_that_one_side_lacks_is_left_out_with_a_warning(self, caplog):
        assert "proto" not in str(compare(A, B.select(["port"])).top_features)
        assert "only one source has it: proto" in caplog.text

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            ({}, "two sources"),
            ({"b": B, "by": "proto"}, "two sources"),
            ({"by": "port"}, "two values"),
            ({"by": "port < 0"}, "two values"),
            ({"b": pa.table({"other": [1]})}, "no column in common"),
            ({"b": B, "top": 0}, "`top`"),
        ],
    )
    def test_bad_usage_is_named(self, arguments, words):
        with pytest.raises(InputError, match=words):
            compare(A, **arguments)


def sentences(count=1500):
    rng = np.random.default_rng(0)
    phrases = [*"abcdefghijklmnopqrst", "new york", "black and white"]
    return [" ".join(rng.choice(phrases, rng.integers(1, 12))) for _ in range(count)]


class TestPmi:
    @pytest.mark.parametrize("span", [1, 3])
    def test_word_pairs_have_their_counted_pmi(self, span, monkeypatch):
        monkeypatch.setattr(associations, "_PAIRS_AT_ONCE", 1000)
        lines = [line.split() for line in sentences()]
        words = Counter(word for line in lines for word in line)
        pairs = Counter(
            (left, right)
            for line in lines
            for place, left in enumerate(line)
            for right in line[place + 1 : place + 1 + span]
        )
        exact = {
            (a, b): math.log(n / pairs.total() * words.total() ** 2 / words[a] / words[b])
            for (a, b), n in pairs.items()
            if n >= 20
        }
        found = pmi(pa.table({"text": sentences()}), span=span, min_count=20, top=4).pairs
        assert [pair.pmi for pair in found] == pytest.approx(sorted(exact.values())[::-1][:4])
        for pair in found:
            assert pair.count == pairs[pair.left, pair.right]
            assert pair.pmi == pytest.approx(exact[pair.left, pair.right])
        assert np.mean([pair.weight - pair.pmi for pair in found]) == pytest.approx(0, abs=0.5)

    def test_baskets_may_be_interleaved_and_repeat_an_item(self, monkeypatch):
        monkeypatch.setattr("eddyline.sources.sizes.BATCH_ROWS", 500)
        rng = np.random.default_rng(0)
        baskets = [[*rng.choice(list("abcdefghij"), 4)] for _ in range(2000)]
        for basket in baskets[::10]:
            basket += ["gin", "tonic", "GIN", None]
        rows = [{"order": n, "item": item} for n, basket in enumerate(baskets) for item in basket]
        rows += [{"order": None, "item": item} for item in ("gin", "a")]
        result = pmi([rows[i] for i in rng.permutation(len(rows))], basket="order", top=1)
        (pair,) = result.pairs
        assert ({pair.left.lower(), pair.right.lower()}, pair.count) == ({"gin", "tonic"}, 200)
        assert pair.pmi == pytest.approx(math.log(10))
        assert pair.weight == pytest.approx(pair.pmi, abs=1)
        assert result.pairs_seen == sum(
            len([*combinations(set(b) - {None, "GIN"}, 2)]) for b in baskets
        )

    @pytest.mark.parametrize(
        ("rows", "options", "words"),
        [
            ({"text": ["one", "word"]}, {}, "No line has two words"),
            ({"a": [1, 2], "b": [3, 4]}, {}, "`text`"),
            ({"a": [1, 2], "b": ["x", "y"]}, {"basket": "a"}, "No basket has two items"),
            ({"a": [1] * 10_001, "b": range(10_001)}, {"basket": "a", "features": "b"}, "10,000"),
            ({"text": ["a b"]}, {"span": 0}, "`span`"),
        ],
    )
    def test_bad_input_is_named(self, rows, options, words):
        with pytest.raises(InputError, match=words):
            pmi(pa.table(rows), **options)


def test_late_flights_leave_in_the_evening(real):
    path = real("nycflights13/flights.parquet")
    found = explain(path, label="arr_delay > 120", features="hour,origin", top=3).top_features
    assert all(int(marker.name.removeprefix("hour=")) >= 15 for marker in found)


def test_reviews_differ_by_their_words(real):
    reviews = pq.read_table(real("imdb/imdb.parquet"), columns=["label", "text"])[:4000]
    found = {d.name: d.ratio for d in compare(reviews, by="label", top=10).top_features}
    assert found["text:worst"] < 0.2
