"""What each column is taken to be."""

from enum import StrEnum


class Role(StrEnum):
    CATEGORY = "category"
    NUMBER = "number"
    TEXT = "text"
    SPARSE = "sparse"
    #: Left out: a different value in every row.
    ID = "id"
    #: Left out: a date or time other than the time column.
    TIME = "time"
