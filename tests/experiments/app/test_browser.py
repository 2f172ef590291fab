"""The app in a real Chromium."""

import http.client
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("solara")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

EMBRYOSIM = [sys.executable, "-c", "from embryosim.experiments.commands.cli import main; main()"]
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PATIENCE = 240  # seconds, enough to compile the kernels on a busy machine
expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def served(folder, *arguments):
    command = [*EMBRYOSIM, "app", *arguments, "--port", "0", "--no-browser", "-o", "out"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                said += server.stderr.readline() or pytest.fail(said)
            yield url[0]
            if os.name == "posix":
                server.send_signal(signal.SIGINT)
                assert "Traceback" not in server.communicate(timeout=PATIENCE)[1]
                assert server.returncode == 0
        finally:
            server.kill()


@pytest.fixture(scope="module")
def site(tmp_path_factory, tracks_file):
    folder = tmp_path_factory.mktemp("site")
    with served(folder, tracks_file, "--set", "voxel_size=3,1.5,1.5") as url:
        yield SimpleNamespace(url=url, folder=folder)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def session(site, browser):
    """Open pages, none of which may fail or ask for anything beyond the app."""
    context, asked, failures = browser.new_context(), [], []
    context.set_default_timeout(1000 * PATIENCE)
    context.on("request", lambda request: asked.append(request.url))
    context.on("response", lambda answer: answer.status < 400 or failures.append(answer.url))

    def open_page():
        page = context.new_page()
        page.on("websocket", lambda socket: asked.append(socket.url))
        page.on("pageerror", lambda error: failures.append(error))
        page.goto(site.url)
        expect_frame(page, 0)
        return page

    yield open_page
    context.close()
    hosts = {urlsplit(url).netloc for url in asked if not url.startswith(("blob:", "data:"))}
    assert hosts == {urlsplit(site.url).netloc}
    assert not failures


def press(page, name):
    page.get_by_role("button", name=re.compile(f"{name}$", re.I)).click()


def enter(page, label, value):
    field = page.get_by_label(label, exact=True).first
    field.fill(value)
    field.blur()


def upload(page, label, name, content):
    picker = page.get_by_label(label, exact=True)
    expect(picker).to_be_enabled()
    picker.set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded_config(page):
    with page.expect_download() as download:
        press(page, "Download config")
    assert download.value.suggested_filename == "config.toml"
    return download.value.path().read_text("utf-8")


def expect_frame(page, t):
    expect(page.locator(".es-frame")).to_contain_text(f"Frame {t} of")


def drawings(page, tab):
    return page.locator(f".es-{tab} .es-panel canvas").evaluate_all(
        "canvases => canvases.map(canvas => canvas.toDataURL())"
    )


@contextmanager
def redrawing(page, tab):
    """Wait, after the block, until both of a tab's pictures have changed."""
    before = drawings(page, tab)
    yield
    page.wait_for_function(
        """([tab, before]) => [...document.querySelectorAll(`.es-${tab} .es-panel canvas`)]
            .every((canvas, i) => canvas.toDataURL() !== before[i])""",
        arg=[tab, before],
        polling=100,
    )


def test_a_session_ends_in_a_config_that_generates_the_embryo_on_screen(session, site, tracks_file):
    page = session()
    titles, alert = page.locator(".es-embryo .es-title"), page.locator(".es-error")
    panel = page.locator(".es-embryo .es-panel").first
    expect(panel).to_be_in_viewport(ratio=0.9)
    press(page, "Step")
    expect_frame(page, 1)
    with redrawing(page, "embryo"):
        panel.drag_to(panel, source_position={"x": 50, "y": 99}, target_position={"x": 99, "y": 50})
    with redrawing(page, "embryo"):
        page.get_by_label("Colour by").select_option("lineage")
    press(page, "▶")
    expect_frame(page, 11)
    expect(page.get_by_role("button", name="Step")).to_be_disabled()

    enter(page, "Fraction", "0.5")
    expect(titles.first).to_have_text("Simulated · 20 nuclei")
    press(page, "Step")
    expect_frame(page, 1)
    press(page, "Reset")
    expect_frame(page, 0)
    enter(page, "Fraction", "-1")
    expect(alert).to_contain_text("fraction cannot be -1")
    expect(page.get_by_label("Fraction", exact=True).first).to_have_value("0.5")

    upload(page, "Open tracks", "bad.csv", b"<b>no</b>,tracks\n1,2\n")
    expect(alert).to_contain_text(re.compile("^bad.csv"))
    expect(alert).to_be_visible()
    upload(page, "Open tracks", "<b>mine.csv", tracks_file.read_bytes())
    expect(titles.last).to_have_text("Real: _b_mine · 40 nuclei")
    expect(alert).to_be_hidden()
    assert [path.name for path in site.folder.glob("out/uploads/**/*.csv")] == ["_b_mine.csv"]

    enter(page, "Seed", "7")
    (site.folder / "saved").mkdir()
    (site.folder / "saved" / "config.toml").write_text(downloaded_config(page), "utf-8")
    # Listen in on the positions and radii that the canvases are drawn from.
    page.evaluate("""() => {
        const slice = ArrayBuffer.prototype.slice;
        window.received = [];
        ArrayBuffer.prototype.slice = function (...range) {
            const part = slice.apply(this, range);
            if (new Error().stack.includes("floats")) received.push([...new Float32Array(part)]);
            return part;
        };
    }""")
    press(page, "Step")
    expect_frame(page, 1)
    drawn = np.reshape(page.evaluate("received.at(-2)"), (-1, 4))
    command = ["generate", "--config", "saved/config.toml", "--frames", "1:2", "-o", "again"]
    subprocess.run([*EMBRYOSIM, *command], cwd=site.folder, check=True)
    table = pd.read_parquet(site.folder / "again" / "nuclei.parquet")
    made = table[["z", "y", "x", "radius"]].to_numpy()
    np.testing.assert_allclose(drawn - drawn[0], made - made[0], atol=1e-3)


def test_each_of_several_quick_clicks_downloads_the_latest_config(session):
    page = session()
    for seed in range(1, 9):
        enter(page, "Seed", str(seed))
        assert tomllib.loads(downloaded_config(page))["seed"] == seed
    # Changes that are still on their way when the button is pressed belong in the file.
    with page.expect_download() as download:
        page.evaluate("""() => {
            const field = document.querySelector("input[aria-label=Seed]");
            for (field.value of ["20", "21", "22"]) field.dispatchEvent(new Event("change"));
            document.querySelector(".es-download").click();
        }""")
    assert tomllib.loads(download.value.path().read_text("utf-8"))["seed"] == 22


def test_two_visitors_do_not_share_a_model(session):
    one = session()
    enter(one, "Fraction", "0.5")
    expect(one.locator(".es-title").first).to_have_text("Simulated · 20 nuclei")
    press(one, "▶")
    expect_frame(one, 11)
    other = session()
    expect(other.locator(".es-title").first).to_have_text("Simulated · 40 nuclei")
    press(other, "Step")
    expect_frame(other, 1)
    one.bring_to_front()
    with redrawing(one, "embryo"):
        one.get_by_label("Colour by").select_option("origin")
    expect_frame(one, 11)


def test_the_microscope_the_set_cover_and_a_dataset(session, site):
    page = session()
    page.get_by_role("tab", name="Microscope").click()
    expect(page.locator(".es-microscope .es-status")).to_contain_text("3 × 1.5 × 1.5 µm")
    with redrawing(page, "microscope"):
        enter(page, "Photons", "900")
    enter(page, "Aperture", "1.6")
    expect(page.locator(".es-error")).to_contain_text("must be below refractive_index")

    page.get_by_role("tab", name="Segmentation").click()
    status = page.locator(".es-segmentation .es-status")
    expect(status).to_contain_text("Round 0")
    enter(page, "Rounds", "3")
    expect(status).to_contain_text("Round 0 of 3")
    press(page, "▶")
    expect(status).to_contain_text(re.compile("Round 3 of 3: [1-9]"))
    press(page, "Reset")
    expect(status).to_contain_text("Round 0 of 3")

    page.get_by_role("tab", name="Dataset").click()
    enter(page, "Folder name", "../../first")
    enter(page, "Frames, as A:B", "0:2")
    press(page, "Generate")
    expect(page.locator(".es-progress")).to_contain_text("Done")
    dataset = site.folder / "out" / "datasets" / "first"
    assert len(list(dataset.glob("01/*.tif"))) == 2
    assert "photons = 900" in (dataset / "config.toml").read_text("utf-8")


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Host": "other.test"}, 403), ({"Origin": "http://other.test"}, 403)],
)
def test_only_the_apps_own_pages_are_answered(site, headers, status):
    with closing(http.client.HTTPConnection(urlsplit(site.url).netloc)) as connection:
        connection.request("GET", "/", headers=headers)
        assert connection.getresponse().status == status
