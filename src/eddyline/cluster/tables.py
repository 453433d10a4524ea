"""What makes the workers' elements tables add up to the table of one pass.

A table counts the first so many values of a category, and the rest as "other". Workers that chose
those values apart would each lose some that the rest had counted.
"""

from collections.abc import Callable
from functools import partial

from eddyline.bet import ElementsTable
from eddyline.bet.terms import Term
from eddyline.cluster.team import Team
from eddyline.sources import Source

#: A table, and the columns left out of it with what each was taken to be.
Explored = tuple[ElementsTable, dict[str, str]]


def without_rows(table: ElementsTable) -> ElementsTable:
    """A table with no rows, that counts the same values of each category."""
    blank = table.emptied()
    blank.ledger.extend(term for term in table.ledger.terms.listed if term.form == "level")
    return blank


def chose_apart(start: ElementsTable, merged: ElementsTable) -> bool:
    """Whether a category overflowed whose values hadn't all been chosen at the start."""
    chosen, cap = start.ledger.terms.levels, start.settings.max_categories
    return any(
        Term("other", column) in merged.ledger.terms and len(chosen.get(column, ())) < cap
        for column in merged.columns
    )


def explore_parts(
    team: Team, start: Explored, explore: Callable[[Explored, Source], Explored]
) -> Explored:
    """`start` has seen the first rows. A second pass, if one is needed, knows all the values."""
    table, left_out = start
    while True:
        blank = without_rows(table)
        table, left_out = team.fold(partial(explore, (blank, left_out)), _add)
        if not chose_apart(blank, table):
            return table, left_out


def _add(earlier: Explored, later: Explored) -> None:
    (ours, left_out), (theirs, more) = earlier, later
    for one, other in ((ours, theirs), (theirs, ours)):
        late = {name: kind for name, kind in other.columns.items() if name not in one.columns}
        one.grow([n for n in late if not late[n]], [n for n in late if late[n]])
    ours.merge(theirs)
    ours.ids = tuple(dict.fromkeys(ours.ids + theirs.ids))
    left_out |= {name: why for name, why in more.items() if left_out.get(name, "empty") == "empty"}
