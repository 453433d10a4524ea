from pathlib import Path


def test_explain_prints_users_text_as_text(eddyline):
    Path("calls.csv").write_text("os,ms\n" + "[/bold],900\nnew,5\nnew,7\nnew,6\n" * 50)
    assert "os=[/bold]" in eddyline("explain", "calls.csv", "--label", "ms > 100").out
    facts = eddyline("explain", "calls.csv", "--label", "ms > p70", "--json").json
    assert (facts["rows"], facts["skipped_rows"], facts["label"]) == (200, 0, "ms > 7")
    assert facts["top_features"][0].keys() >= {"name", "weight", "relative_risk", "support"}


def test_compare_says_which_way_each_item_went(eddyline):
    Path("a.csv").write_text("port\n" + "80\n" * 900 + "22\n" * 100)
    Path("b.csv").write_text("port\n" + "80\n" * 100 + "445\n" * 100)
    lines = [line.split() for line in eddyline("compare", "a.csv", "b.csv").out.splitlines()]
    changes = {line[0]: line[1] for line in lines[3:]}
    assert changes == {"port=445": "new", "port=22": "gone", "port=80": "1.80×"}
    facts = eddyline("compare", "a.csv", "b.csv", "--json").json
    assert facts["top_features"][0].keys() >= {"name", "weight", "ratio"}
    assert "No item" in eddyline("compare", "a.csv", "a.csv").out
    assert eddyline("compare", "a.csv").status == 2


def test_pmi_reads_plain_text(eddyline):
    Path("notes.txt").write_text("".join(f"w{n % 7} New York w{n % 5}\n" for n in range(70)))
    (pair,) = eddyline("pmi", "notes.txt", "--min-count", 50, "--json").json["pairs"]
    assert list(pair) == ["left", "right", "pmi", "weight", "count"]
    assert (pair["left"], pair["right"], pair["count"]) == ("new", "york", 70)
    assert "lower --min-count" in eddyline("pmi", "notes.txt", "--min-count", 99).out
