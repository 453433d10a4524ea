"""What a model's figures are called, on a terminal, on a page and in an alert."""

METRIC_NAMES = {
    "loss_ratio": "loss ratio",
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
    "squared_error": "squared error",
}
#: Those that are shown as percentages.
SHARES = ("loss_ratio", "error", "precision", "recall", "share")
