"""Learn from event streams in fixed memory, see what changed, and retrain only when it helps."""

from typing import TYPE_CHECKING

from eddyline.base.lazy import lazy_exports

if TYPE_CHECKING:
    from eddyline.base.errors import InputError as InputError
    from eddyline.base.summary import load as load
    from eddyline.commands.compare import compare as compare
    from eddyline.commands.compile import compile as compile
    from eddyline.commands.demo import demo as demo
    from eddyline.commands.evaluate import evaluate as evaluate
    from eddyline.commands.explain import explain as explain
    from eddyline.commands.explore import explore as explore
    from eddyline.commands.export import export as export
    from eddyline.commands.forget import forget as forget
    from eddyline.commands.incidents import incidents as incidents
    from eddyline.commands.learn import learn as learn
    from eddyline.commands.monitor import monitor as monitor
    from eddyline.commands.pmi import pmi as pmi
    from eddyline.commands.predict import predict as predict
    from eddyline.commands.profile import profile as profile
    from eddyline.commands.rehearse import rehearse as rehearse
    from eddyline.commands.run import run as run
    from eddyline.commands.serve import serve as serve
    from eddyline.commands.summaries import merge as merge
    from eddyline.commands.summaries import show as show
    from eddyline.commands.tune import tune as tune
    from eddyline.commands.versions import versions as versions
    from eddyline.models.model import Model as Model

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "InputError": "base.errors",
        "Model": "models.model",
        "compare": "commands.compare",
        "compile": "commands.compile",
        "demo": "commands.demo",
        "evaluate": "commands.evaluate",
        "explain": "commands.explain",
        "explore": "commands.explore",
        "export": "commands.export",
        "forget": "commands.forget",
        "incidents": "commands.incidents",
        "learn": "commands.learn",
        "load": "base.summary",
        "merge": "commands.summaries",
        "monitor": "commands.monitor",
        "pmi": "commands.pmi",
        "predict": "commands.predict",
        "profile": "commands.profile",
        "rehearse": "commands.rehearse",
        "run": "commands.run",
        "serve": "commands.serve",
        "show": "commands.summaries",
        "tune": "commands.tune",
        "versions": "commands.versions",
    },
)
