from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient

from eddyline import Model
from eddyline.base.options import Running, Watching
from eddyline.service.app import create_app
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings


@pytest.fixture(scope="session")
def visits():
    """Simulated events and their labels. Carts buy, unless `flipped`; `dearer` changes no label."""

    def make(count, first=0, *, flipped=False, dearer=False):
        rng = np.random.default_rng(first)
        pages, prices = rng.choice(["cart", "blog", "home"], count), rng.normal(50, 5, count)
        bought = rng.random(count) < np.where((pages == "cart") != flipped, 0.9, 0.1)
        ids = range(first, first + count)
        rows = zip(ids, pages.tolist(), (prices + 10 * dearer).tolist(), strict=True)
        return (
            [{"id": key, "page": page, "price": price} for key, page, price in rows],
            [{"id": k, "label": "yes" if b else "no"} for k, b in zip(ids, bought, strict=True)],
        )

    return make


@pytest.fixture(scope="session")
def shop(visits):
    rows = [{**e, "bought": b["label"]} for e, b in zip(*visits(5000, 10**6), strict=True)]
    return Model("bought", budget="64KB").partial_fit(rows)


@pytest.fixture
def serving(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("eddyline.service.service.PATIENCE", 300)  # kernels may have to compile

    @contextmanager
    def start(model=shop, watching=Watching(), token=None, running=Running(), **options):
        settings = ServiceSettings.of(model, watching, **options)
        service = Service(model, settings, tmp_path / "state", running=running)
        app = create_app(service, max_body=1 << 20, token=token)
        with TestClient(app, base_url="http://127.0.0.1:8000") as client:
            yield client

    return start
