"""`--config FILE`: options from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from cyclopts import App

from eddyline.base.errors import InputError, suggest

HELP = (
    'Any command takes --config FILE, a TOML file of options such as label = "bought". Those under '
    "[run] are for that command only, and the command line overrules both."
)


def with_config(app: App, arguments: list[str]) -> list[str]:
    """The command line with `--config` replaced by the options that its file holds."""
    words = [part for word in arguments for part in _split(word)]
    if "--config" not in words:
        return arguments
    place = words.index("--config")
    if place + 1 == len(words):
        raise InputError("--config needs the name of a TOML file.")
    path = words[place + 1]
    words = words[:place] + words[place + 2 :]
    if not words or words[0] not in app:
        return words
    command = words[0]
    given = {word.partition("=")[0] for word in words}
    options = _options(app, command, path)
    return words + [
        word for name in options if name not in given for word in _words(name, options[name])
    ]


def _split(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--config=") else [word]


def _options(app: App, command: str, path: str) -> dict[str, Any]:
    """Shared options that the command doesn't take are left out, so that one file serves all."""
    try:
        config = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Can't read --config {path}: {getattr(error, 'strerror', error)}."
        ) from error
    tables = {
        name: value for name, value in config.items() if isinstance(value, dict) and name in app
    }
    shared = {_flag(name): value for name, value in config.items() if name not in tables}
    own = {_flag(name): value for name, value in tables.get(command, {}).items()}
    takes = _flags(app, command)
    foreign = shared.keys() - takes
    known = (
        {flag for name in app if not name.startswith("-") for flag in _flags(app, name)}
        if foreign
        else set()
    )
    for flag in sorted((foreign - known) | (own.keys() - takes)):
        hint = suggest(flag[2:], sorted(name[2:] for name in takes))
        raise InputError(f'{path} has no such option for {command} as "{flag[2:]}". {hint}')
    return {flag: value for flag, value in (shared | own).items() if flag in takes}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-").strip("-")


def _flags(app: App, command: str) -> set[str]:
    arguments = app[command].assemble_argument_collection()
    return {name for argument in arguments for name in argument.names if name.startswith("--")}


def _words(flag: str, value: Any) -> list[str]:
    match value:
        case bool():
            return [flag] * value
        case dict():
            return [f"{flag}={name}={item}" for name, item in value.items()]
        case list():
            return [f"{flag}={item}" for item in value]
    return [f"{flag}={value}"]
