"""What a kind of learner can do, so that no caller has to know which kind it has."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """A learner's tags. The defaults describe a plain learner that descends a gradient.

    >>> from eddyline.models.catalog import abilities_of
    >>> abilities_of("awm").exports, abilities_of("mlp").exports
    (True, False)
    """

    #: Only models that settled on the same rows can merge, as for all that average weights.
    needs_ancestor: bool = True
    #: It can be merged round after round, as `--workers` does.
    shares_work: bool = True
    #: Neither a second pass nor another order of the rows would change it.
    exact_in_one_pass: bool = False
    #: False for a kind that reads `Rows.table`, which has no features made from the time.
    reads_calendar: bool = True
    #: It predicts from hashed features alone, so one event needn't be made into a table.
    reads_single_events: bool = False
    #: It has `plan_step` and `plan_scores`, whose `Work` can be run again for each event.
    plans_work: bool = False
    #: A copy costs no more than its bytes, and learning changes nothing outside it. So the loop
    #: may run it ahead, and take that back.
    copies_cheaply: bool = False
    #: It names stored rows by their place in the source.
    names_rows: bool = False
    #: It takes `--history`.
    reads_history: bool = False
    #: It keeps its recent errors, for `predict --interval`.
    gives_intervals: bool = False
    #: `export` can write it as a C header.
    exports: bool = False
    #: It answers by a vote of stored rows. So its probabilities are coarse, and each prediction
    #: costs more as it learns.
    votes: bool = False
    #: Parameters that are used only in predicting, so candidates that differ in them share a fit.
    prediction_settings: tuple[str, ...] = ()
    #: What `--device` may be.
    devices: tuple[str, ...] = ("cpu",)
