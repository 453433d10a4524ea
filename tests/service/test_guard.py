import pytest

from eddyline import InputError
from eddyline.service.guard import token_for

TOKEN = "a-token-for-this-test"
CART = {"page": "cart"}


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("EDDYLINE_TOKEN", raising=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_may_go_without_a_token(host, monkeypatch):
    with pytest.raises(InputError, match="needs a token"):
        token_for(host, None)
    monkeypatch.setenv("EDDYLINE_TOKEN", TOKEN)
    assert token_for(host, None) == TOKEN


def test_a_token_file_may_have_a_bom_and_a_line_end_but_not_be_weak(tmp_path):
    file = tmp_path / "token"
    file.write_text(f"{TOKEN}\r\n", "utf-8-sig")
    assert token_for("127.0.0.1", file) == TOKEN
    for weak in ("", "hunter2"):
        file.write_text(weak)
        with pytest.raises(InputError, match="16 or more") as refusal:
            token_for("127.0.0.1", file)
        assert "hunter2" not in str(refusal.value)


def test_with_a_token_every_path_but_health_needs_it(serving):
    with serving(token=TOKEN) as client:
        for path in ("/", "/status", "/incidents", "/report", "/metrics", "/openapi.json"):
            assert client.get(path).status_code == 401
            assert client.get(path, auth=("anyone", TOKEN)).status_code == 200
        assert client.get("/health").status_code == 200
        wrong = ("", TOKEN, f"Bearer {TOKEN}x", "Basic a", "Bearer é".encode("latin-1"))
        for header, code in (*((given, 401) for given in wrong), (f"Bearer {TOKEN}", 200)):
            answer = client.post("/predict", json=CART, headers={"authorization": header})
            assert answer.status_code == code


def test_without_a_token_what_a_web_page_could_send_is_refused(serving):
    with serving() as client:
        for host, code in {"shop.example": 403, "localhost:8000": 200, "[::1]:80": 200}.items():
            assert client.get("/status", headers={"host": host}).status_code == code
        for kind in ("text/plain", "application/x-www-form-urlencoded", ""):
            answer = client.post("/predict", content='{"page": 1}', headers={"content-type": kind})
            assert answer.status_code == 415
        assert client.get("/status").json()["events"]["served"] == 0


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(serving):
    body = b'{"page": "' + b"a" * (1 << 20) + b'"}'
    with serving() as client:
        for content in (body, iter([body[:100], body[100:]])):
            headers = {"content-type": "application/json"}
            answer = client.post("/predict", content=content, headers=headers)
            assert answer.status_code == 413 and "1 MB" in answer.text
