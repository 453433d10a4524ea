"""Every public function shows and describes all that it takes."""

import inspect
import re
from typing import get_args, get_type_hints

import pytest

import eddyline as ed
from docs.write_keywords import MODULE, current_module

PUBLIC = [getattr(ed, name) for name in ed.__all__ if name != "InputError"]
every_function = pytest.mark.parametrize("function", PUBLIC, ids=lambda public: public.__name__)


@every_function
def test_help_describes_each_parameter_and_has_an_example(function):
    parameters = inspect.signature(function).parameters.values()
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters)
    text = inspect.getdoc(function)
    headings = re.findall(r"^(\w+(?:, \w+)*)(?: ?:.*)?\n    \S", text, re.MULTILINE)
    described = {name for heading in headings for name in heading.split(", ")}
    assert {parameter.name for parameter in parameters} <= described
    assert ">>>" in text


@every_function
def test_type_checkers_see_the_options_that_help_shows(function):
    code = function.__init__ if inspect.isclass(function) else function
    hints = get_type_hints(code)
    keywords = get_args(hints.pop("options"))[0].__optional_keys__ if "options" in hints else set()
    assert inspect.signature(function).parameters.keys() == (hints.keys() | keywords) - {"return"}


def test_the_keywords_are_todays_options():
    assert MODULE.read_text("utf-8") == current_module(), "Run: ./dev python -m docs.write_keywords"
