import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eddyline.base.options import Columns
from eddyline.features.roles import SETTLE_ROWS, Role, infer_roles, role_of

RNG, ROWS = np.random.default_rng(0), SETTLE_ROWS
WORDS = [f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(300)]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("price", RNG.lognormal(size=ROWS), Role.NUMBER),
        ("age", RNG.integers(18, 90, ROWS), Role.NUMBER),
        ("cents", RNG.integers(0, 1500, ROWS), Role.NUMBER),
        ("income", RNG.integers(0, 10**7, ROWS), Role.NUMBER),
        ("route", RNG.choice(RNG.choice(6000, 900), ROWS), Role.CATEGORY),
        ("storeId", RNG.integers(0, 9, ROWS), Role.CATEGORY),
        ("postal", ["00123", "04105"] * 30, Role.CATEGORY),
        ("country", ["NA", "US"] * 30, Role.CATEGORY),
        ("score", ["1.5", "NA", "2"] * 30, Role.NUMBER),
        ("address", [f"10.0.{a}.{b}" for a, b in RNG.integers(0, 30, (ROWS, 2))], Role.CATEGORY),
        ("row", np.arange(ROWS), Role.ID),
        ("order_id", RNG.permutation(10 * ROWS)[:ROWS], Role.ID),
        ("event", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(ROWS)], Role.ID),
        ("session", [f"user_{n}" for n in range(ROWS)], Role.ID),
        ("review", [" ".join(RNG.choice(WORDS, 5)) for _ in range(ROWS)], Role.TEXT),
        ("path", ["/".join(RNG.choice(WORDS, 3)) for _ in range(ROWS)], Role.TEXT),
        ("shipped", ["2024-03-25 11:30", "2024-03-26"] * 30, Role.TIME),
        ("paid", ["25 Mar 2024 11:30", "March 26, 2024", "27-MAR-24"] * 30, Role.TIME),
        ("logged", ["Mon, 25 Mar 2024 11:30:00 GMT", "25/Mar/2024:11:30:00"] * 30, Role.TIME),
        ("month", ["March", "May 5"] * 30, Role.CATEGORY),
        ("empty", [None] * 30, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_gets_the_role_that_a_person_would_give(name, values, role):
    assert role_of(name, values) is role


def test_options_overrule_the_guess():
    table = pa.table(
        {"a": np.arange(99), "b": np.arange(99) % 3, "c": np.arange(99), "d": np.arange(99)}
    )
    columns = Columns(features="A,b,c", categorical="b", ignore="c")
    assert infer_roles(table, columns) == {"a": Role.NUMBER, "b": Role.CATEGORY}


def test_flight_numbers_are_categories_and_distances_are_numbers(real):
    roles = infer_roles(pq.read_table(real("nycflights13/flights.parquet"))[:ROWS], Columns())
    assert [roles[name] for name in ("flight", "distance", "tailnum")] == [
        "category",
        "number",
        "category",
    ]


@pytest.mark.parametrize("share", [0.007, 0.02, 0.04])
@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("level", RNG.lognormal(size=ROWS), Role.NUMBER),
        ("stars", RNG.integers(1, 6, ROWS), Role.NUMBER),
        ("row", np.arange(ROWS), Role.ID),
        ("session", [f"user_{n}" for n in range(ROWS)], Role.ID),
        ("store_id", RNG.integers(0, 9, ROWS), Role.CATEGORY),
        ("shipped", ["2024-03-25", "2024-03-26"] * (ROWS // 2), Role.TIME),
        ("taste", [f"[{a}, {b}]" for a, b in RNG.normal(size=(ROWS, 2))], Role.VECTOR),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_role_survives_a_few_odd_cells(name, values, role, share):
    odd = np.arange(ROWS) % int(1 / share) == 7
    assert role_of(name, np.where(odd, "<LOD", np.array(values, str))) is role


def test_one_padded_number_does_not_make_a_code():
    assert role_of("age", ["07", *map(str, RNG.integers(5, 120, 500))]) is Role.NUMBER


def test_recurring_whole_numbers_are_a_quantity_if_the_label_or_the_name_says_so():
    rng = np.random.default_rng(1)
    routes = rng.choice(6000, 900)
    chosen = rng.integers(900, size=ROWS)
    noise = rng.normal(size=ROWS)
    by_value = routes[chosen] / 2000 + noise
    by_route = rng.normal(size=900)[chosen] + noise
    roles = [role_of("leg", routes[chosen], outcomes) for outcomes in (by_value, by_route, noise)]
    assert roles == [Role.NUMBER, Role.CATEGORY, Role.CATEGORY]
    assert role_of("trip_distance", routes[chosen]) is Role.NUMBER
