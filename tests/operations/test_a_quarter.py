"""A simulated quarter in the life of a real service, with a receiver of alerts on loopback."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np

import eddyline
from tests.live.runs import START, contents, flags, wait_until

PER_DAY = 200
TOKEN = "a-token-for-this-test"


def day_of_visits(day, *, dearer=False, flipped=False):
    """Carts buy. Dearer prices change nothing, and flipped labels are wrong."""
    rng = np.random.default_rng(day + 1000)
    pages = rng.choice(["cart", "blog", "home"], PER_DAY)
    prices = rng.normal(50 + 20 * dearer, 5, PER_DAY)
    bought = (rng.random(PER_DAY) < np.where(pages == "cart", 0.9, 0.1)) != flipped
    times = START + 86_400 * day + np.sort(rng.integers(86_400, size=PER_DAY))
    rows = zip(times.tolist(), pages.tolist(), prices.tolist(), bought.tolist(), strict=True)
    return [
        {"id": f"{day}-{place}", "at": at, "page": page, "price": price, "bought": label}
        for place, (at, page, price, label) in enumerate(rows)
    ]


def learned(days, path, **changes):
    rows = [row for day in days for row in day_of_visits(day, **changes)]
    eddyline.Model(label="bought", time="at", features="page,price").partial_fit(rows).save(path)
    return path


class Shop:
    """The service's client. It counts what the service has acknowledged."""

    def __init__(self, folder, webhook):
        self.folder = folder
        self.options = {"out": folder, "port": 0, "window": "1d", "reference": "21d"}
        self.options |= {"webhook": webhook}
        self.events = self.labels = 0

    @contextmanager
    def serving(self, model):
        """It is killed at the end of the block, with no warning."""
        arguments = [sys.executable, "-m", "eddyline", "serve", model, *flags(self.options)]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as self.process:
            try:
                said = ""
                while not (address := re.search(r"Serving on (\S+)\n", said)):
                    line = self.process.stderr.readline()
                    assert line, said
                    said += line
                signed = {"Authorization": f"Bearer {TOKEN}"}
                with httpx.Client(base_url=address[1], headers=signed, timeout=180) as self.client:
                    yield
            finally:
                self.process.kill()

    def get(self, route):
        return self.client.get(route).raise_for_status().json()

    def post(self, route, body=None):
        return self.client.post(route, json=body or {}).raise_for_status().json()

    def visit(self, rows):
        events = [{name: row[name] for name in ("id", "at", "page", "price")} for row in rows]
        self.events += len(events)
        return self.post("/predict", events)

    def label(self, rows):
        labels = [{"id": row["id"], "label": row["bought"]} for row in rows]
        assert self.post("/labels", labels)["matched"] == len(rows)
        self.labels += len(rows)

    def live(self, days, **changes):
        for day in days:
            self.visit(rows := day_of_visits(day, **changes))
            self.label(rows)
        self.wait_for(lambda status: status["events"]["scored"] == self.labels)

    def wait_for(self, condition):
        wait_until(lambda: condition(self.get("/status")), self.process)

    def answer_for_a_cart(self, day):
        event = {"id": f"probe-{self.events}", "at": START + 86_400 * day, "page": "cart"}
        [answer] = self.visit([event | {"price": 70}])
        return answer


def test_no_event_label_or_alert_is_lost(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv("EDDYLINE_TOKEN", TOKEN)
    shop = Shop(tmp_path / "served", receiver.url)
    first_model = learned(range(-30, 0), tmp_path / "first.eddy")

    # A fault, and a page while the receiver is down.
    with shop.serving(first_model):
        shop.live(range(35))
        assert shop.get("/status")["health"] == "healthy" and not receiver.requests
        receiver.status = 503
        shop.live(range(35, 40), dearer=True)
        shop.wait_for(lambda status: status["alerts_waiting"] and receiver.requests)
        waiting = day_of_visits(40, dearer=True)
        shop.visit(waiting)

    # A restart, and an acknowledgement.
    receiver.status = 200
    with shop.serving(first_model):
        shop.label(waiting)
        shop.wait_for(lambda status: not status["alerts_waiting"])
        page = receiver.accepted[0]
        assert "price" in page["text"]
        route = f"/incidents/{page['number']}/ack"
        assert shop.client.post(route, json={}, headers={"Authorization": ""}).status_code == 401
        assert shop.client.post("/incidents/99/ack", json={}).status_code == 400
        assert shop.post(route)["acknowledged"]
        shop.live(range(41, 60), dearer=True)

        # Bad labels, and a rollback from another process.
        good = shop.answer_for_a_cart(60)
        shop.live(range(60, 70), dearer=True, flipped=True)
        assert shop.answer_for_a_cart(70)["probability"] < 0.5 < good["probability"]
        shop.wait_for(lambda status: status["incidents"]["confirmed"])
        kept = shop.get("/versions")["versions"]
        last_good = max(v["number"] for v in kept if v["number"] < good["model_version"])
        restored = eddyline.versions(shop.folder, restore=last_good)
        answer = shop.answer_for_a_cart(70)
        assert answer["probability"] > 0.8 and answer["model_version"] == restored.model_version
        shop.live(range(70, 80), dearer=True)
        waiting = day_of_visits(80, dearer=True)
        shop.visit(waiting)
        history = [incident["number"] for incident in shop.get("/incidents")]

    # A new model.
    with shop.serving(learned(range(50, 80), tmp_path / "second.eddy", dearer=True)):
        shop.label(waiting)
        shop.live(range(81, 91), dearer=True)
        shop.wait_for(lambda status: not status["alerts_waiting"])
        status, incidents = shop.get("/status"), shop.get("/incidents")
        reasons = [version["reason"] for version in shop.get("/versions")["versions"]]

    assert {"restored", "replaced"} <= set(reasons)
    assert status["events"]["served"] == shop.events == 91 * PER_DAY + 3
    assert status["events"]["scored"] == status["labels"]["matched"] == 91 * PER_DAY
    assert [incident["number"] for incident in incidents][: len(history)] == history
    last_heard = {body["number"]: (body["status"], body["end"]) for body in receiver.accepted}
    assert last_heard == {i["number"]: (i["status"], i["end"]) for i in incidents}
    assert not any(b"s3cr3t" in data for data in contents(shop.folder).values())
