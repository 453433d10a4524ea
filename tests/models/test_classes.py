import numpy as np
import pytest

import eddyline as ed
from eddyline.models.classes import Classes

SPELLINGS = [("FALSE", "TRUE"), (0, 1), ("no", "Yes"), (False, True), ("N", "Y"), ("f", "t")]


@pytest.mark.parametrize("first", SPELLINGS)
def test_every_usual_spelling_of_yes_and_no_is_one_of_two_classes(first):
    classes = Classes()
    classes.adopt(list(first))
    for later in SPELLINGS:
        assert classes.encode(list(later)).tolist() == [0, 1]
    assert classes.labels == list(first)


def test_spellings_that_mix_in_the_first_rows_take_the_first_ones_names():
    classes = Classes()
    classes.adopt(["TRUE", "1", "NA", "FALSE", "0"])
    assert classes.labels == ["FALSE", "TRUE"]


@pytest.mark.parametrize(
    "labels",
    [[-1, 0, 1], ["N", "F"], ["N", "F", "T"], list("afnty"), ["EU", "NA"], ["None", "Mild"]],
)
def test_classes_that_only_look_like_yes_no_or_missing_stay_apart(labels):
    classes = Classes()
    classes.adopt(labels)
    assert sorted(classes.encode(labels)) == list(range(len(labels)))


@pytest.mark.parametrize("labels", [["TRUE", "FALSE"], ["cat", "dog"], ["1", "2", "3"]])
def test_na_is_a_missing_label(labels):
    classes = Classes()
    classes.adopt(["NA", *labels])
    assert np.isnan(classes.encode(["NA"])).all() and len(classes) == len(labels)


def test_the_positive_class_may_be_named():
    classes = Classes()
    classes.adopt(["fraud", "legit"])
    classes.choose_positive("Fraud")
    assert (classes.spelled.tolist(), classes.positive) == (["legit", "fraud"], 0)
    with pytest.raises(ed.InputError, match='Did you mean "fraud"'):
        classes.choose_positive("fruad")


def test_a_dropped_class_leaves_no_name():
    classes = Classes()
    classes.adopt(["ann", "bob", "cy"])
    classes.drop([1])
    assert (classes.labels, classes.encode(["cy"]).tolist()) == (["ann", None, "cy"], [2])


@pytest.mark.parametrize("labels", [["No", "1", "Yes", "0"], ["1", "No"], ["0", "Yes", "1"]])
def test_yes_is_the_positive_class_however_spellings_mix(labels):
    classes = Classes()
    classes.adopt(labels)
    assert classes.positive == classes.index_of(True) and len(classes) == 2


def test_whole_numbers_get_the_classes_that_their_text_does():
    numbers = Classes()
    texts = Classes()
    for batch in ([1, -1], [-1, 1, 1], [1, 0, -1], [0, 3], [3, None], [2**62, -(2**62)], [3, 1]):
        spelled = [None if label is None else str(label) for label in batch]
        np.testing.assert_array_equal(numbers.encode(batch), texts.encode(spelled))
