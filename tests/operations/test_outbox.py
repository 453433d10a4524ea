import json
import socket
import time
from contextlib import contextmanager
from datetime import datetime
from email.utils import formatdate

import pytest

from eddyline.base.errors import InputError
from eddyline.base.options import Running
from eddyline.runtime.run_folder import occupying
from eddyline.runtime.sinks import outbox, webhook
from eddyline.runtime.sinks.sinks import Sinks
from tests.live.runs import contents

END = "2025-01-03T00:00:00+00:00"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(outbox, "PAUSES", (0.01,))


def incident(number=1, column="page", detail="page: <!channel> is new", **changes):
    return {
        "number": number,
        "start": "2025-01-02T00:00:00+00:00",
        "alarm_at": "2025-01-02T01:00:00+00:00",
        "end": None,
        "retrained_at": None,
        "status": "pending",
        "signals": [{"columns": [column], "detail": detail}],
    } | changes


@contextmanager
def entered(path, url, restart=False, **options):
    with occupying(path) as folder:
        sinks = Sinks(Running(webhook=url, **options), folder)
        if restart or folder.command is None:
            folder.begin(None, {"command": "monitor", "source": [], "options": {}})
        yield folder, sinks
        sinks.close()


def tell(path, url, *incidents, **options):
    """A command that finds these incidents. Returns how many alerts it leaves undelivered."""
    with entered(path, url, **options) as (folder, sinks):
        sinks.tell(list(incidents), "visits.csv", aloud=False)
        folder.write_incidents(list(incidents))
    return sinks.alerts_waiting


def headlines(receiver):
    return [body["text"].partition(":")[0] for body in receiver.accepted]


def test_each_step_of_an_incident_is_posted_once(tmp_path, receiver):
    confirmed = {"status": "confirmed"}
    steps = [{}, {}, confirmed, confirmed | {"acknowledged": True}, confirmed, {"end": END}]
    for step in steps:
        tell(tmp_path, receiver.url, incident(**step))
    states = ["open", "confirmed", "confirmed, worse", "ended"]
    assert headlines(receiver) == [f"Incident 1 ({state})" for state in states]
    assert receiver.accepted[0] == incident() | {
        "text": "Incident 1 (open): page: &lt;!channel&gt; is new",
        "source": "visits.csv",
    }


def test_another_incident_under_a_number_that_was_told_is_posted(tmp_path, receiver):
    tell(tmp_path, receiver.url, incident())
    tell(tmp_path, receiver.url, incident(column="price", alarm_at=END))
    assert len(receiver.accepted) == 2


def test_a_later_command_sends_what_an_earlier_one_couldn_t(tmp_path, receiver, caplog):
    found = [incident(number) for number in range(1, 31)]
    receiver.status = 503
    assert tell(tmp_path, receiver.url, *found) == 30
    assert tell(tmp_path, None, *found, incident(31)) == 31
    assert "Not delivered yet: 31 alerts" in caplog.text

    receiver.status = 200
    assert tell(tmp_path, receiver.url, restart=True) == 0
    assert [body["number"] for body in receiver.accepted] == list(range(1, 32))
    assert len({headers["Idempotency-Key"] for _, headers in receiver.requests}) == 31


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_neither_followed_nor_counted(tmp_path, receiver, status, caplog):
    receiver.answers = [(status, {"Location": receiver.url + "/moved"})] * 100
    assert tell(tmp_path, receiver.url, incident()) == 1
    assert not receiver.accepted and "a redirect" in caplog.text


def test_retry_after_is_honoured(tmp_path, receiver):
    receiver.answers = [(429, {"Retry-After": "1"})]
    assert tell(tmp_path, receiver.url, incident()) == 0
    (refused, _), (accepted, _) = receiver.requests
    assert accepted - refused >= 1


def test_retry_after_binds_a_later_command_too(tmp_path, receiver):
    receiver.answers = [(503, {"Retry-After": formatdate(time.time() + 600, usegmt=True)})]
    assert [tell(tmp_path, receiver.url, incident()) for _ in range(2)] == [1, 1]
    assert len(receiver.requests) == 1


def test_an_alert_that_is_refused_for_its_body_holds_up_no_other(tmp_path, receiver):
    receiver.answers = [(400, {})]
    assert tell(tmp_path, receiver.url, incident(1), incident(2)) == 0
    assert [body["number"] for body in receiver.accepted] == [2, 1]


def test_a_receiver_that_never_answers_is_left_for_later(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        assert tell(tmp_path, f"http://127.0.0.1:{deaf.getsockname()[1]}", incident()) == 1


def test_secrets_are_in_no_file_and_no_message(tmp_path, receiver, monkeypatch, caplog):
    monkeypatch.setenv(webhook.AUTHORIZATION_VARIABLE, "Bearer s3cr3t")
    monkeypatch.setenv(webhook.ROUTING_KEY_VARIABLE, "s3cr3t")
    caplog.set_level("DEBUG")
    receiver.status = 401
    assert tell(tmp_path, receiver.url, incident(), webhook_format="pagerduty") == 1
    assert receiver.requests[0][1]["Authorization"] == "Bearer s3cr3t"
    assert "status 401" in caplog.text and "s3cr3t" not in caplog.text
    assert not any(b"s3cr3t" in data for data in contents(tmp_path).values())


@pytest.mark.parametrize(
    ("url", "format", "authorization", "message"),
    [
        ("http://127.0.0.1:s3cr3t/", "json", "", "needs a URL"),
        ("http://127.0.0.1/s3cr3t hook", "json", "", "needs a URL"),
        ("http://127.0.0.1/", "pagerduty", "", webhook.ROUTING_KEY_VARIABLE),
        ("http://127.0.0.1/", "json", "s3cr3t\nHost: other", "one line"),
    ],
)
def test_bad_settings_are_refused(monkeypatch, url, format, authorization, message):
    monkeypatch.setenv(webhook.AUTHORIZATION_VARIABLE, authorization)
    with pytest.raises(InputError, match=message) as refusal:
        webhook.Webhook(url, format)
    assert "s3cr3t" not in str(refusal.value)


def test_slack_gets_plain_text_within_its_limit(tmp_path, receiver):
    long = incident(detail="page: <!channel> " + "x" * 5000)
    tell(tmp_path, receiver.url, long, webhook_format="slack")
    [body] = receiver.accepted
    section, context = body["blocks"]
    assert "<" not in body["text"] and len(section["text"]["text"]) <= 3000
    assert section["text"]["type"] == context["elements"][0]["type"] == "plain_text"


def test_teams_gets_an_adaptive_card_without_markdown(tmp_path, receiver):
    tell(tmp_path, receiver.url, incident(detail="[a](b)"), webhook_format="teams")
    [attachment] = receiver.accepted[0]["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    [run] = attachment["content"]["body"][0]["inlines"]
    assert (run["type"], run["text"]) == ("TextRun", "Incident 1 (open): [a](b)")


def test_pagerduty_is_paged_and_resolved_under_one_key(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv(webhook.ROUTING_KEY_VARIABLE, "key")
    for step in ({}, {"status": "confirmed"}, {"status": "confirmed", "end": END}):
        tell(tmp_path, receiver.url, incident(**step), webhook_format="pagerduty")
    tell(tmp_path, receiver.url, incident(end=END), webhook_format="pagerduty", restart=True)

    events = [(body["event_action"], body["payload"]["severity"]) for body in receiver.accepted]
    assert events[:3] == [("trigger", "warning"), ("trigger", "critical"), ("resolve", "critical")]
    assert events[3:] == [("trigger", "warning"), ("resolve", "warning")]
    keys = [body["dedup_key"] for body in receiver.accepted]
    assert keys[0] == keys[1] == keys[2] != keys[3] == keys[4]
    assert {body["routing_key"] for body in receiver.accepted} == {"key"}


def test_alertmanager_has_one_alert_firing_until_the_incident_ends(tmp_path, receiver):
    ends = {}
    firing = []
    for step in ({}, {"status": "confirmed"}, {"status": "confirmed", "end": END}):
        tell(tmp_path, receiver.url, incident(**step), webhook_format="alertmanager")
        for alert in receiver.accepted[-1]:
            assert alert["startsAt"] <= alert["endsAt"]
            ends[json.dumps(alert["labels"])] = datetime.fromisoformat(alert["endsAt"]).timestamp()
        firing.append([json.loads(key)["severity"] for key in ends if ends[key] > time.time()])
    assert firing == [["warning"], ["critical"], []]
