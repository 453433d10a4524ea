"""What `evaluate` calls its figures, on a terminal and on its page."""

METRICS = {
    "log_loss": "log loss",
    "error": "error",
    "auc": "AUC",
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "macro_f1": "macro F1",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "bias": "bias",
}
DIFFERENCES = {**METRICS, "squared_error": "squared error"}
#: Those that are shown as percentages.
SHARES = ("error", "precision", "recall")
