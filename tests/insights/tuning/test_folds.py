import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from eddyline import InputError
from eddyline.insights.tuning.folds import forward, stratified


@pytest.mark.parametrize("seed", range(3))
def test_stratified_folds_are_scikit_learns(seed):
    y = np.random.default_rng(seed).choice(4, 203, p=[0.1, 0.5, 0.3, 0.1])
    theirs = StratifiedKFold(5).split(y, y)
    for fold, (train, test) in zip(stratified(y, 5, classes=True), theirs, strict=True):
        assert (fold.train.tolist(), fold.test.tolist()) == (train.tolist(), test.tolist())


def test_each_fold_of_a_sorted_quantity_spans_its_range():
    for fold in stratified(np.arange(100.0), 5, classes=False):
        assert fold.test.min() < 5 and fold.test.max() >= 95


def test_a_forward_fold_learns_no_label_that_came_after_it_began():
    times = np.arange(120) // 7
    for fold in forward(times, times + 1, 3):
        assert times[fold.train].max() + 1 == times[fold.test].min() - 1
    with pytest.raises(InputError, match="label_delay"):
        forward(times, times + 100, 3)
