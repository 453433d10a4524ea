"""What makes the workers' elements tables add up to the table of one pass."""

from eddyline.bet import ElementsTable


def without_rows(table: ElementsTable) -> ElementsTable:
    """A table with no rows, that counts the same values of each category."""
    blank = table.emptied()
    blank.ledger.extend(term for term in table.ledger.terms.listed if term.form == "level")
    blank.cap.fixed = table.cap.fixed
    return blank
