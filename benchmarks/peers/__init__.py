"""Each peer's side of a job, as a script, and the environments of those that need old pins."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import WORK

_APART = {
    "nannyml_monitor": ["nannyml==0.13.1", "statsmodels"],
}


def peer(script: str) -> list[object]:
    """The command that runs a peer's script."""
    python, uv = Path(sys.executable), Path(sys.executable).with_name("uv")
    if script in _APART:
        python = WORK / script / "bin" / "python"
        if not python.exists():
            subprocess.run(
                [uv, "venv", "--quiet", "--python", sys.executable, WORK / script], check=True
            )
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
        subprocess.run([*install, *_APART[script]], check=True)
    return [python, Path(__file__).with_name(f"{script}.py")]
