"""Which columns are used, and as what."""

from dataclasses import dataclass

from eddyline.base.options.group import Names, Options


@dataclass(frozen=True, kw_only=True)
class Columns(Options):
    features: Names = ()
    """Use only these columns, as a,b,c. The default is all of them."""
    ignore: Names = ()
    """Leave these columns out."""
    categorical: Names = ()
    """Take these columns as categories."""
    numeric: Names = ()
    """Take these columns as numbers."""
    text: Names = ()
    """Split these columns into words."""
    cross: Names = ()
    """Pairs of columns as a:b, beside those that auto finds; none for no automatic pairs."""

    @property
    def pairs(self) -> Names:
        """The crosses that `cross` names."""
        return tuple(cross for cross in self.cross if cross.casefold() != "none")
