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
    """Add pairs of columns, as a:b. A number may be crossed with itself."""
