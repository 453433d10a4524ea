"""Separators that end some of a file's rows and not others, as where two exports were joined."""

from pyarrow.csv import InvalidRow

from eddyline.sources.formats.csv_layout import CsvLayout


def evened(data: bytes, ragged: list[InvalidRow], layout: CsvLayout) -> dict[int, bytes]:
    """By Arrow's number for it, a ragged row's text with the usual separators at its end.

    Where well-formed rows end with a separator too, a row that is alone in being ragged may as well
    have a cell too many or too few. It stays as it is.
    """
    if not ragged:
        return {}
    separator = layout.delimiter
    texts = {}
    for row in ragged:
        surplus = row.actual_columns - row.expected_columns
        if surplus > 0 and row.text.endswith(separator * surplus):
            texts[row.number, surplus] = row.text[:-surplus]
        elif surplus < 0 and not any(layout.names[surplus:]):
            texts[row.number, surplus] = row.text + separator * -surplus
    endings = sum(data.count(f"{separator}{end}".encode()) for end in "\r\n")
    open_ended = {row.number for row in ragged if row.text.endswith(separator)}
    doubtful = open_ended if endings > len(open_ended) else set()
    return {
        number: text.encode()
        for (number, surplus), text in texts.items()
        if text.strip()
        and (number not in doubtful or any((number + n, surplus) in texts for n in (-1, 1)))
    }
