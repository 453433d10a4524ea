import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import eddyline.sklearn as adapters

GRIDS = {
    "Linear": {"budget": ["8KB", "16KB"]},
    "Table": {"method": {"Classifier": ["lda", "svm"], "Regressor": ["ols", "lasso"]}},
    "KNeighbors": {"k": [3, 9]},
    "MLP": {"hidden": [8, (8, 8)], "epochs": [100]},
}

every_family = pytest.mark.parametrize("family", GRIDS)
either_task = pytest.mark.parametrize("task", ["Classifier", "Regressor"])


@every_family
@either_task
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_check_estimator(family, task):
    results = check_estimator(getattr(adapters, family + task)())
    assert sum(result["status"] == "passed" for result in results) > 45


@every_family
@either_task
def test_it_works_in_a_pipeline_under_grid_search(family, task):
    if task == "Classifier":
        X, y = make_classification(300, 4, n_redundant=0, class_sep=2, random_state=0)
    else:
        X, y = make_regression(300, 3, random_state=0)
    pipeline = make_pipeline(StandardScaler(), getattr(adapters, family + task)())
    grid = {
        f"{pipeline.steps[1][0]}__{name}": values[task] if isinstance(values, dict) else values
        for name, values in GRIDS[family].items()
    }
    assert GridSearchCV(pipeline, grid, cv=2).fit(X, y).best_score_ > 0.8


def test_labels_that_differ_only_in_case_stay_apart():
    model = adapters.KNeighborsClassifier(k=1).fit([[0], [1], [2]], ["a", "A", "?"])
    assert model.predict([[0], [1], [2]]).tolist() == ["a", "A", "?"]


def test_partial_fit_takes_a_class_that_comes_late_only_if_it_was_listed():
    model = adapters.KNeighborsClassifier(k=1).partial_fit([[0]], ["b"], classes=["a", "b", "c"])
    np.testing.assert_array_equal(model.partial_fit([[1]], ["c"]).predict_proba([[1]]), [[0, 0, 1]])
    with pytest.raises(ValueError, match="first partial_fit"):
        model.partial_fit([[2]], ["d"])


def test_class_weights_go_by_the_users_labels():
    model = adapters.MLPClassifier(4, class_weight={"rare": 50})
    assert model.fit(np.ones((100, 1)), ["rare"] * 10 + ["usual"] * 90).predict([[1]]) == "rare"
