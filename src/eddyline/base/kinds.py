"""The fixed table of summary kinds. A file names a kind, never a module or a class."""

KINDS = {
    "kll": "sketches.kll.KLL",
    "count-min-sketch": "sketches.count_min.CountMin",
    "hyperloglog": "sketches.hyperloglog.HyperLogLog",
    "space-saving-sketch": "sketches.space_saving.SpaceSaving",
    "moments": "sketches.moments.Moments",
    "elements-table": "bet.table.ElementsTable",
    "model": "models.model.Model",
    "auto": "models.linear.committee.Committee",
    "awm": "models.linear.awm.AWMSketch",
    "table-model": "models.tabular.learner.TableLearner",
    "knn": "models.neighbors.model.KNeighbors",
    "mlp": "models.neural.mlp.MLP",
    "profile": "drift.profile.Profile",
    "profiles": "drift.profiles.Profiles",
    "watch": "drift.watch.Watch",
    "adwin": "drift.detectors.adwin.ADWIN",
    "ddm": "drift.detectors.ddm.DDM",
    "page-hinkley": "drift.detectors.page_hinkley.PageHinkley",
    "cusum": "drift.detectors.cusum.CUSUM",
    "checkpoint": "loop.loop.Loop",
}
