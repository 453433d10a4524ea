import numpy as np
import pytest
from sklearn import discriminant_analysis, linear_model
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


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (adapters.TableClassifier("lda"), discriminant_analysis.LinearDiscriminantAnalysis()),
        (adapters.TableClassifier("svm", C=0.5), linear_model.RidgeClassifier(2)),
        (adapters.TableRegressor("ridge", alpha=3), linear_model.Ridge(3)),
    ],
)
def test_coefficients_are_those_of_the_peer(ours, theirs, classes):
    X, y = make_classification(
        3000, 4, n_informative=4, n_redundant=0, n_classes=classes, random_state=0
    )
    ours.fit(X, y), theirs.fit(X, y)
    close = {"rtol": 2e-3, "atol": 2e-3}  # its LDA divides by n - k
    np.testing.assert_allclose(ours.coef_.squeeze(), theirs.coef_.squeeze(), **close)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, **close)
    if hasattr(theirs, "decision_function"):
        np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), **close)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_models_coefficients_give_its_decisions(classes):
    X, y = make_classification(
        300, 4, n_informative=4, n_redundant=0, n_classes=classes, random_state=0
    )
    fitted = adapters.LinearClassifier(budget="16KB").fit(X, y)
    assert fitted.coef_.shape == linear_model.LogisticRegression().fit(X, y).coef_.shape
    expected = (X @ fitted.coef_.T + fitted.intercept_).squeeze()
    np.testing.assert_allclose(fitted.decision_function(X), expected, atol=1e-4)
    assert not hasattr(adapters.TableClassifier("gaussian-nb").fit(X, y), "coef_")
