"""Rewrite the tables of commands and options in reference.md, from the command line itself.

Run it as `./dev python -m docs.write_reference`. A test fails while the page is out of date.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cyclopts import App, Argument

from eddyline.cli.app import COMMANDS, build

PAGE = Path(__file__).with_name("reference.md")
MARK = "<!-- From here on, written by write_reference.py. -->\n"
NAMES = [name for commands in COMMANDS.values() for name in commands]


def current_page() -> str:
    app = build()
    prose = PAGE.read_text("utf-8").partition(MARK)[0]
    return prose + MARK + "\n".join([*_commands(app), *_options(app)]) + "\n"


def _commands(app: App) -> list[str]:
    lines = ["", "## Commands", "", "| Command | What it does |", "|---|---|"]
    for name in NAMES:
        needed = [a.name for a in _arguments(app, name) if a.required or not _is_option(a)]
        lines.append(f"| `{' '.join([name, *needed])}` | {app[name].help.splitlines()[0]} |")
    return lines


def _options(app: App) -> list[str]:
    """Each meaning of an option stands once, under its group."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in NAMES:
        for argument in filter(_is_option, _arguments(app, name)):
            groups[argument.parameter.group[0].name][_cells(argument)].append(name)
    lines = ["", "## Options"]
    for group, options in groups.items():
        takers = list(options.values())
        usual = max(takers, key=lambda names: len(names) * takers.count(names))
        lines += ["", f"### {group}", "", f"Where no command is named: {_listed(usual)}.", ""]
        lines += ["| Option | Default | Meaning | For |", "|---|---|---|---|"]
        for cells, names in sorted(options.items(), key=lambda item: item[0].split("`")[1]):
            lines.append(f"| {cells} | {'' if names == usual else _listed(names)} |")
    return lines


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _arguments(app: App, name: str) -> list[Argument]:
    return [a for a in app[name].assemble_argument_collection(parse_docstring=True) if a.show]


def _is_option(argument: Argument) -> bool:
    return argument.name.startswith("--")


def _cells(argument: Argument) -> str:
    default = argument.field_info.default
    shown = f"`{default}`" if default and default is not inspect.Parameter.empty else ""
    meaning = " ".join(argument.parameter.help.split())
    if choices := argument.get_choices():
        meaning += f" One of {_listed(choices)}."
    return f"`{argument.name}` | {shown} | {meaning}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
