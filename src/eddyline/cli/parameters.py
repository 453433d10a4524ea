"""The parameters that several commands take."""

from typing import Annotated

from cyclopts import Group, Parameter

from eddyline.base.options import Columns, Labels, Learning, Reading, Watching

LABELS = Group("Labels", sort_key=1)
COLUMNS = Group("Columns", sort_key=2)
MODEL = Group("Model", sort_key=3)
WATCHING = Group("Watching", sort_key=4)
READING = Group("Reading", sort_key=5)
OUTPUT = Group("Output", sort_key=6)
CLUSTER = Group("Several workers", sort_key=8)

Sources = Annotated[
    list[str],
    Parameter(
        name="SOURCE",
        help="Files, globs or folders; - for standard input; or kafka://host:port/topic.",
    ),
]

LabelOptions = Annotated[Labels, Parameter(name="*", group=LABELS)]
ColumnOptions = Annotated[Columns, Parameter(name="*", group=COLUMNS)]
ModelOptions = Annotated[Learning, Parameter(name="*", group=MODEL)]
WatchOptions = Annotated[Watching, Parameter(name="*", group=WATCHING)]
ReadOptions = Annotated[Reading, Parameter(name="*", group=READING)]

From = Annotated[
    str | None,
    Parameter(name="--from", group=MODEL, help="Start from this saved model, with its options."),
]
Workers = Annotated[
    int | None,
    Parameter(group=CLUSTER, help="Share files, row groups or partitions among so many processes."),
]
Scheduler = Annotated[
    str | None,
    Parameter(group=CLUSTER, help="Share them on the Dask cluster at this address instead."),
]
KafkaConfig = Annotated[
    str | None,
    Parameter(group=READING, help="A file of Kafka client settings: one name=value a line."),
]
Top = Annotated[int, Parameter(group=OUTPUT, help="How many of the top entries to show.")]
Json = Annotated[
    bool, Parameter(group=OUTPUT, show_default=False, help="Print one JSON object instead.")
]


def out(help: str) -> Parameter:
    return Parameter(group=OUTPUT, help=help)
