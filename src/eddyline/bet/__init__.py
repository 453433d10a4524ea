"""The Basic Elements Table: read rows once, then explore and model them without reading again.

The four parts of the ART-ML method are the learner (`ElementsTable`), the `explorer`, the
`modeler`, and the predictors that the modeler returns (`eddyline.bet.predictor`).
"""

from eddyline.bet.table import ElementsTable

__all__ = ["ElementsTable"]
