"""Every shared option, declared once for the command line and the library.

The command line reads its help from the docstrings here, so this package stays free of heavy
imports. In Python, a command takes the fields of its groups as keyword arguments.
"""

from eddyline.base.options.columns import Columns
from eddyline.base.options.group import Names, Options, changed_options, group_options, split_names
from eddyline.base.options.labels import Labels
from eddyline.base.options.learning import Learning
from eddyline.base.options.reading import Reading
from eddyline.base.options.running import Policy, Running
from eddyline.base.options.watching import Watching

__all__ = [
    "Columns",
    "Labels",
    "Learning",
    "Names",
    "Options",
    "Policy",
    "Reading",
    "Running",
    "Watching",
    "changed_options",
    "group_options",
    "split_names",
]
