"""The table of commands, and what turns their outcome into an exit status."""

import sys
from importlib import import_module

from cyclopts import App, CycloptsError, Group, Parameter

from eddyline.base.errors import InputError
from eddyline.cli import config
from eddyline.cli.terminal import complain, talking

#: For each heading in the help, the commands and the modules of `eddyline.cli` that hold them.
COMMANDS = {
    "Watch a stream": {
        "demo": "watching",
        "run": "watching",
        "monitor": "watching",
        "profile": "watching",
        "rehearse": "rehearsing",
    },
    "Models": {"learn": "models", "predict": "models", "evaluate": "evaluation", "tune": "tuning"},
    "Questions": {
        "explore": "tables",
        "explain": "questions",
        "compare": "questions",
        "pmi": "questions",
    },
    "Operate": {"incidents": "operating", "versions": "operating"},
    "Deploy": {"serve": "deploying", "export": "deploying", "compile": "compiling"},
    "Saved summaries": {"show": "summaries", "merge": "summaries", "forget": "tables"},
}


def build() -> App:
    app = App(
        name="eddyline",
        help="Learn from event streams in fixed memory, see what changed, and retrain only when "
        "it helps. New here? Try: eddyline demo",
        help_epilogue=config.HELP,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=_shown),
        result_action="return_value",
    )
    for rank, (heading, commands) in enumerate(COMMANDS.items()):
        group = Group(heading, sort_key=rank)
        for place, (name, module) in enumerate(commands.items()):
            command = getattr(import_module(f"eddyline.cli.{module}"), name)
            app.command(command, group=group, sort_key=place)
    app.register_install_completion_command(add_to_startup=False)
    return app


def _shown(default: object) -> str | None:
    return str(default) if default else None


def execute(arguments: list[str]) -> int:
    """Run a command line. A command returns None, or the exit status that it wants."""
    with talking():
        try:
            app = build()
            words = config.with_config(app, arguments)
            status = app(words, exit_on_error=False, print_error=False)
            sys.stdout.flush()
            return status or 0
        except (InputError, CycloptsError) as error:
            complain(str(error))
            return 2
        except BrokenPipeError:
            raise
        except OSError as error:
            complain(_in_words(error))
            return 2
        except KeyboardInterrupt:
            return 130


def _in_words(error: OSError) -> str:
    """For what the system refuses outside any file that we name, such as standard output."""
    where = f" ({error.filename})" if error.filename else ""
    return f"{error.strerror or error}{where}. The command didn't finish."
