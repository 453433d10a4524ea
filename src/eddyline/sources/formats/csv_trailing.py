"""Separators that end some of a file's rows and not others, as where two exports were joined."""

from pyarrow.csv import InvalidRow

from eddyline.sources.formats.csv_layout import CsvLayout


def evened(ragged: list[InvalidRow], layout: CsvLayout) -> dict[int, bytes]:
    """By Arrow's number for it, a row's text with the usual separators at its end.

    A row that is alone in having more or fewer may have a stray one in a cell, and stays ragged.
    """
    texts = {}
    for row in ragged:
        surplus = row.actual_columns - row.expected_columns
        if surplus > 0 and row.text.endswith(layout.delimiter * surplus):
            texts[row.number, surplus] = row.text[:-surplus]
        elif surplus < 0 and not any(layout.names[surplus:]):
            texts[row.number, surplus] = row.text + layout.delimiter * -surplus
    return {
        number: text.encode()
        for (number, surplus), text in texts.items()
        if text and ((number - 1, surplus) in texts or (number + 1, surplus) in texts)
    }
