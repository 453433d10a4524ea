from benchmarks.table import nist_digits


def test_nist_values_have_seven_digits_or_as_many_as_the_rows_give(real, caplog):
    found = list(nist_digits(real("nist_strd")))
    assert len(found) == 2 * 8 + 11 + 11
    # Where the rows lose digits by being read as doubles, both sides have the same error.
    assert [row for row in found if row.ours < min(7, row.theirs - 0.01)] == []
    assert caplog.text.count("ill-conditioned") == 1  # Filip
