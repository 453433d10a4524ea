import re
import shutil
import subprocess
import time

import pyarrow as pa
import pytest

import eddyline as ed
from eddyline.base.notebook import framed
from eddyline.base.units import DAY
from eddyline.report.run import render_run
from eddyline.sources.simulator import clickstream
from tests.records import HOSTILE, START, harmful, incident, record

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def report():
    incidents = [harmful(n, 12 * n, column=HOSTILE) for n in range(1, 8)]
    model = {"kind": "auto", "bytes": 9, "top_features": [{"feature": HOSTILE, "weight": 1.0}]}
    return render_run(
        record(
            source=HOSTILE,
            label=HOSTILE,
            history={"columns": [HOSTILE, "7"]},
            incidents=incidents,
            model=model,
            changes=[{"at": START + 30 * DAY, "kind": HOSTILE, "harmful": True}],
        )
    )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, which must then leave the console clean and ask for nothing else."""
    page, complaints, requests = browser.new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "page.html"

    def visit(html, width=1280):
        path.write_text(html, "utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert complaints == []
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_main_chart_hovers_zooms_and_leads_to_evidence(visit, report):
    page = visit(report)
    chart = page.locator("#course .chart.drawn")
    marker = centre(chart.locator(".textpoint", has_text="3").first)
    page.mouse.move(*marker)
    assert "Incident 3" in chart.locator(".hovertext").text_content()
    assert HOSTILE[:40] in chart.locator(".hovertext").text_content()

    assert page.locator("#incident-3 .drawn").count() == 0
    page.mouse.click(*marker)
    page.locator("#incident-3[open] .drawn .bars").first.wait_for()

    chart.scroll_into_view_if_needed()
    whole, (x, y) = chart.evaluate("chart => chart.layout.xaxis.range"), centre(chart)
    page.mouse.move(x - 100, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=4)
    page.mouse.up()
    page.wait_for_function(
        "([c, x]) => c.layout.xaxis.range[0] > x", arg=[chart.element_handle(), whole[0]]
    )


def test_on_a_phone_every_chart_draws_and_text_stays_text(visit, report):
    page = visit(report, width=380)
    page.click("#signals summary")
    page.click("#incidents a[href='#incident-7']")
    charts = page.locator(".chart:visible").all()
    assert len(charts) == 8
    for chart in charts:
        chart.scroll_into_view_if_needed()
        chart.locator(".main-svg").first.wait_for()
    assert HOSTILE in page.title()
    assert HOSTILE in page.locator("#features").inner_text()
    assert HOSTILE in page.locator("#course .textpoint").all_text_contents()
    assert page.locator("img, svg a").count() == 0
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_links_work_inside_a_notebooks_frame(visit, report):
    frame = visit(f'<meta charset="utf-8">{framed(report)}').frame_locator("iframe")
    frame.locator("#course .drawn").wait_for()
    frame.locator("#incidents a[href='#incident-2']").click()
    frame.locator("#incident-2[open] .drawn").first.wait_for()
    assert frame.locator("details[open]").count() == 1


@pytest.mark.parametrize("width", [390, 1280])
def test_marks_of_neighbouring_incidents_each_lead_to_their_own(visit, width):
    crowded = [incident(n, 40 + n // 2) for n in range(1, 7)]
    page = visit(render_run(record(incidents=crowded)), width)
    chart = page.locator("#course .chart.drawn")
    for number in (2, 3, 6):
        chart.scroll_into_view_if_needed()
        mark = centre(chart.locator(".textpoint", has_text=str(number)).first)
        page.mouse.move(*mark)
        chart.locator(".hovertext", has_text=f"Incident {number}").wait_for()
        page.mouse.click(*mark)
        page.locator(f"#incident-{number}[open]").wait_for()
        page.wait_for_timeout(350)  # or the next click would make a double one
    assert page.locator(".panel[open]").count() == 3


def test_the_address_opens_its_panel(visit, report):
    page = visit(report)
    page.evaluate("location.hash = 'incident-4'")
    page.locator("#incident-4[open]").wait_for()
    page.evaluate("location.hash = 'incident-5'")
    page.locator("#incident-5[open]").wait_for()
    page.evaluate("document.querySelector('#incident-4').open = false; history.back()")
    page.locator("#incident-4[open]").wait_for()


def test_printing_draws_every_chart_and_opens_every_panel(visit, report):
    page = visit(report)
    page.evaluate(
        """addEventListener("beforeprint", () => window.printed = [
            document.querySelectorAll(".chart:not(:has(.cartesianlayer .subplot))").length,
            document.querySelectorAll("details:not([open])").length,
        ])"""
    )
    pdf = page.pdf()
    assert page.evaluate("window.printed") == [0, 0]
    assert page.locator("details[open]").count() == 0
    if pdftotext := shutil.which("pdftotext"):
        assert b"Watched in" in subprocess.check_output([pdftotext, "-", "-"], input=pdf)


def test_a_dark_page_has_dark_charts_and_each_chart_has_words(visit, report):
    page = visit(report)
    page.emulate_media(color_scheme="dark")
    page.locator("#course .xtick text[style*='rgb(147, 160, 173)']").first.wait_for()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 24, 31)"
    alternatives = page.eval_on_selector_all(".chart", "all => all.map(chart => chart.ariaLabel)")
    assert len(alternatives) > 20 and all(len(words) > 30 for words in alternatives)


def test_a_services_page_says_what_it_holds_and_then_scores_it(visit, tmp_path, monkeypatch):
    testclient = pytest.importorskip("fastapi.testclient")
    from eddyline.service.app import create_app
    from eddyline.service.service import Service
    from eddyline.service.settings import ServiceSettings

    monkeypatch.setattr("eddyline.service.service.PATIENCE", 300)  # kernels may have to compile
    visits = pa.concat_tables(clickstream(days=14, visits=800))
    options = {"time": "time", "label_time": "known_at", "features": "page,source"}
    model = ed.learn(visits[:5000], label="bought", budget="64KB", **options).model
    later = visits[5000:10_000].to_pylist()
    events = [
        {"id": n, "time": row["time"].isoformat(), "page": row["page"], "source": row["source"]}
        for n, row in enumerate(later)
    ]
    service = Service(model, ServiceSettings.of(model), tmp_path / "state")
    app = create_app(service, max_body=1 << 20)
    with testclient.TestClient(app, base_url="http://127.0.0.1:8000") as client:
        client.post("/predict", json=events)
        client.post("/labels", json=[{"id": n, "label": r["bought"]} for n, r in enumerate(later)])
        held = client.get("/report").text
        tomorrow = time.time_ns() + 25 * 3600 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: tomorrow)
        scored = client.get("/report").text

    page = visit(held)
    live = " ".join(page.locator("#live").inner_text().split())
    assert "Labels held 5,000" in live and "Labels scored 0" in live
    assert re.search(r"5,000 labels\. The first is due at [-\d]+ [:\d]+ UTC", live)
    assert page.locator(".health").inner_text() == "Unknown"

    page = visit(scored)
    live = " ".join(page.locator("#live").inner_text().split())
    assert "Labels held 0" in live and "Labels scored 5,000" in live
    page.locator("#course .drawn .legendtext", has_text="measured").wait_for()
