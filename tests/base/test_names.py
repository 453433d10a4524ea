import re
from collections import Counter
from pathlib import Path

import eddyline


def test_no_class_name_means_two_things():
    sources = (path.read_text("utf-8") for path in Path(eddyline.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class (\w+)", text, re.M))
    assert [name for name, count in names.items() if count > 1] == []
