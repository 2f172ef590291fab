"""The app in a real Chromium."""

import io
import re
import shutil
import tomllib
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
import tifffile
from PIL import Image

from embryosim.experiments import Benchmark, Dataset, read_config

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
STILL = """const sheet = new CSSStyleSheet();
sheet.replaceSync("*, *::before { animation: none !important; transition: none !important }");
document.adoptedStyleSheets = [sheet];"""
"""Without a graphics card, animations would take most of the tests' time."""


@pytest.fixture(scope="module")
def context(site):
    """One window of 1,024 pixels, whose cache all tests share."""
    expect.set_options(timeout=1000 * site.patience)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())
        context = browser.new_context(viewport={"width": 1024, "height": 768})
        context.set_default_timeout(1000 * site.patience)
        context.add_init_script(STILL)
        yield context


@pytest.fixture
def open_page(site, context):
    """Open pages, none of which may fail or ask for anything beyond the app."""
    asked, failures = [], []

    def opened():
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("response", lambda answer: answer.status < 400 or failures.append(answer.url))
        page.on("websocket", lambda socket: asked.append(socket.url))
        page.on("pageerror", lambda error: failures.append(error))
        page.goto(site.url)
        expect_frame(page, 0)
        return page

    yield opened
    for page in context.pages:
        page.close()
    hosts = {urlsplit(url).netloc for url in asked if not url.startswith(("blob:", "data:"))}
    assert hosts == {urlsplit(site.url).netloc}
    assert not failures


def shown(page, selector):
    return page.locator(f"{selector} >> visible=true")


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"^ *{name} *$", re.I))


def press(page, name):
    button(page, name).click()


def field(page, label):
    return shown(page, f'[aria-label="{label}"]')


def enter(page, label, text):
    field(page, label).fill(text)
    field(page, label).blur()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def upload(page, label, files):
    expect(field(page, label)).to_be_enabled()
    field(page, label).set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.suggested_filename, download.value.path()


def downloaded_config(page):
    name, path = downloaded(page, "Download config")
    assert name == "config.toml"
    return tomllib.loads(path.read_text("utf-8"))


def expect_frame(page, t):
    expect(shown(page, ".es-status")).to_contain_text(f"Frame {t} of")


def expect_report(page, text):
    with page.expect_popup() as report:
        page.get_by_role("link", name="Open the report").click()
    expect(report.value.locator("h1")).to_contain_text(text)
    report.value.close()


@contextmanager
def redrawing(page, panels=(0, 1)):
    """Wait, after the block, until these pictures of the open tab have changed."""
    drawings = """panels => panels.map(i => [...document.querySelectorAll(".es-panel canvas")]
        .filter(canvas => canvas.offsetParent)[i]?.toDataURL())"""
    before = page.evaluate(drawings, list(panels))
    yield
    changed = f"([panels, before]) => ({drawings})(panels).every((now, i) => now !== before[i])"
    page.wait_for_function(changed, arg=[list(panels), before], polling=200)


def click_a_nucleus(page, **options):
    """Click the brightest point of the simulated embryo, above its axes."""
    canvas = shown(page, ".es-panel canvas").first
    place = canvas.evaluate("""canvas => {
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height * 0.7);
        let best = 0;
        for (let i = 0; i < data.length; i += 4) if (data[i + 1] > data[best + 1]) best = i;
        const scale = canvas.clientWidth / width;
        return { x: ((best / 4) % width) * scale, y: Math.floor(best / 4 / width) * scale };
    }""")
    canvas.click(position=place, **options)


def test_a_session_ends_in_a_config_that_generates_the_embryo_on_screen(open_page, tracks_file):
    page = open_page()
    titles, refusal = shown(page, ".es-title"), shown(page, ".es-refusal")
    panel, bar = shown(page, ".es-panel").first, shown(page, ".es-bar").first
    for element in (panel, *page.get_by_role("tab").all(), button(page, "Download config")):
        expect(element).to_be_in_viewport(ratio=0.99)
    expect(panel.locator("canvas")).to_have_attribute("aria-label", "Axes: z, y, x")
    with redrawing(page):
        panel.drag_to(panel, source_position={"x": 50, "y": 99}, target_position={"x": 99, "y": 50})
    with redrawing(page):
        field(page, "Colour by").select_option("origin")
    expect(shown(page, ".es-ramp")).to_have_count(3)
    press(page, "▶")
    expect_frame(page, 11)
    expect(button(page, "Step")).to_be_disabled()
    expect(shown(page, ".es-plots")).to_contain_text("entries")

    enter(page, "Fraction", "0.5")
    expect(titles.first).to_have_text("Simulated · 20 nuclei")
    press(page, "Step")
    expect_frame(page, 1)
    press(page, "Reset")
    expect_frame(page, 0)
    for label, text in (("Fraction", "-1"), ("Fraction", "0,3"), ("Seed", "4-2")):
        field(page, label).clear()
        field(page, label).press_sequentially(f"{text}\n")
        expect(refusal).to_contain_text(text)
        expect(refusal).not_to_contain_text("embryo.")
        field(page, label).press("Escape")
        expect(field(page, label)).to_have_value("0.5" if label == "Fraction" else "0")

    unzoomed = bar.text_content()
    panel.hover()
    page.mouse.wheel(0, -1500)
    expect(bar).not_to_have_text(unzoomed)
    upload(page, "Open tracks", {"bad.csv": b"<b>no</b>,tracks\n1,2\n"})
    expect(refusal).to_contain_text(re.compile("^bad.csv[^`]*$"))
    upload(page, "Open tracks", {"small.csv": tracks_file.read_bytes(), "<b>.txt": b"mine"})
    expect(refusal).to_contain_text("_b_.txt is no part")
    upload(page, "Open tracks", {"small.csv": tracks_file.read_bytes()})
    expect(titles.last).to_have_text("Real: small.csv (2) · 40 nuclei")
    expect(refusal).to_have_count(0)
    expect(bar).to_have_text(unzoomed)

    enter(page, "Seed", "7")
    config = read_config(downloaded(page, "Download config")[1])
    # Listen in on the positions and radii that the canvases are drawn from.
    page.evaluate("""() => {
        const slice = ArrayBuffer.prototype.slice;
        window.received = [];
        ArrayBuffer.prototype.slice = function (...range) {
            const part = slice.apply(this, range);
            if (Error().stack.includes("at numbers")) received.push([...new Float32Array(part)]);
            return part;
        };
    }""")
    press(page, "Step")
    expect_frame(page, 1)
    drawn = np.reshape(page.evaluate("received.at(-2)"), (-1, 4))
    made = Benchmark(config.updated(frames="1:2")).nuclei[["z", "y", "x", "radius"]].to_numpy()
    np.testing.assert_allclose(drawn - drawn[0], made - made[0], atol=1e-3)

    for seed in range(1, 4):
        enter(page, "Seed", str(seed))
        assert downloaded_config(page)["seed"] == seed
    # Changes that are still on their way when the button is pressed belong in the file.
    with page.expect_download() as download:
        page.evaluate("""() => {
            const field = document.querySelector("input[aria-label=Seed]");
            for (field.value of ["20", "21", "22"]) field.dispatchEvent(new Event("change"));
            document.querySelector("[aria-label='Download config']").click();
        }""")
    assert tomllib.loads(download.value.path().read_text("utf-8"))["seed"] == 22

    other = open_page()
    expect(shown(other, ".es-title").first).to_have_text("Simulated · 40 nuclei")


def test_nuclei_are_clicked_and_a_dataset_is_generated_and_scored(open_page, site):
    page = open_page()
    title = shown(page, ".es-title").first
    click_a_nucleus(page)
    expect(title).to_have_text("Simulated · 40 nuclei · 1 followed")
    press(page, "Follow none")
    expect(title).to_have_text("Simulated · 40 nuclei")
    field(page, "Click to").select_option("ablate")
    click_a_nucleus(page, click_count=2)
    expect(title).to_have_text("Simulated · 39 nuclei · 1 ablated")
    press(page, "Step")
    expect_frame(page, 1)
    count = int(title.text_content().split()[2])

    open_tab(page, "Dataset")
    progress, datasets = shown(page, ".es-job"), site.folder / "out" / "datasets"
    expect(shown(page, ".es-plan")).to_contain_text(re.compile("Sizeabout .* MB"))
    field(page, "Frames, as A:B").fill("0-3")
    press(page, "Generate")
    expect(shown(page, ".es-error")).to_contain_text("Correct or dismiss the entry in “Frames”")
    assert not datasets.exists()
    enter(page, "Folder name", "../../first")
    enter(page, "Frames, as A:B", "1:3")
    button(page, "Generate").dblclick()
    expect(progress).to_contain_text("Done")
    expect_report(page, "embryosim")
    assert [path.name for path in datasets.iterdir()] == ["first"]
    dataset = Dataset(datasets / "first")
    assert (dataset.frames, (dataset.nuclei["t"] == 1).sum()) == (range(1, 3), count)

    open_tab(page, "Evaluation")
    masks = {}
    for t, labels in enumerate(dataset.labels()):
        tifffile.imwrite(file := io.BytesIO(), np.where(labels == 5, 0, labels))
        masks[f"mask{t:03d}.tif"] = file.getvalue()
    upload(page, "Open a result", masks)
    expect(shown(page, ".es-chosen")).to_contain_text("mask000.tif + mask001.tif")
    press(page, "Score")
    expect(shown(page, ".es-figures")).to_contain_text("precision 1.0000")
    enter(page, "Frame", "0")
    expect(shown(page, ".es-caption")).to_contain_text(f"{count - 1} matched1 missed")
    expect_report(page, "mask001.tif against first")


def test_settings_are_all_in_sight_and_outlast_a_reload_as_a_job_does(open_page):
    page = open_page()
    field(page, "Mode").select_option("replay")
    expect(shown(page, ".es-inert").first).to_have_text("FlowNo effect in a replay")
    open_tab(page, "Microscope")
    expect(shown(page, ".es-caption")).to_contain_text("3 × 1.5 × 1.5 µm")
    with redrawing(page):
        enter(page, "Photons", "900")
    enter(page, "Aperture", "1.6")
    expect(shown(page, ".es-refusal")).to_contain_text("“Aperture” (1.6) must be below")
    press(page, "Dismiss the entry in Aperture")
    field(page, "Preset").select_option("hard")
    press(page, "Reset specimen.debris")
    expect(button(page, "Reset specimen.debris")).to_have_count(0)
    press(page, "Reset imaging")
    expect(field(page, "Preset")).to_have_value("medium")
    enter(page, "Any setting", "psf_sigma=1,1,1")
    expect(shown(page, ".es-inert")).to_have_text("ApertureNo effect with a given PSF")

    # So many frames that the job is still simulating when the page is back.
    open_tab(page, "Embryo")
    field(page, "Mode").select_option("simulate")
    enter(page, "Frame rate", "1000")
    open_tab(page, "Dataset")
    press(page, "Generate")
    expect(shown(page, "progress")).to_be_visible()
    page.reload()
    expect(shown(page, "progress")).to_be_visible()
    press(page, "Stop")
    expect(shown(page, ".es-job")).to_contain_text("Stopped")
    assert downloaded_config(page)["optics"]["psf_sigma"] == [1, 1, 1]


def test_images_are_segmented(open_page):
    page = open_page()
    open_tab(page, "Segmentation")
    status, key = shown(page, ".es-status"), shown(page, ".es-caption")
    enter(page, "Rounds", "3")
    expect(status).to_have_text("Round 0 of 3")
    press(page, "▶")
    expect(key).to_contain_text(re.compile("Round 3 of 3[1-9][0-9]* chosen.*rejected"))
    field(page, "Show rejected candidates").uncheck()
    expect(key).not_to_contain_text("rejected")
    open_tab(page, "Embryo")
    expect_frame(page, 0)
    open_tab(page, "Segmentation")
    expect(status).to_have_text("Round 3 of 3")
    name, path = downloaded(page, "Save labels")
    assert (name, tifffile.imread(path).any()) == ("slice_labels.tif", True)
    press(page, "Reset")
    expect(status).to_have_text("Round 0 of 3")

    colours = np.random.default_rng(0).poisson(20, (64, 64, 3)).astype(np.uint8)
    colours[20:36, 20:36, 1] += 100
    Image.fromarray(colours).save(file := io.BytesIO(), "PNG")
    upload(page, "Open an image", {"colours.png": file.getvalue()})
    expect(shown(page, ".es-message")).to_contain_text(
        re.compile("^colours.png.* 3 channels.*Axes")
    )
    enter(page, "Channel", "1")
    expect(shown(page, ".es-bar").first).to_contain_text("pixels")
    expect(field(page, "Least radius, pixels")).to_be_visible()


def test_a_video_gets_a_twin_that_is_generated(open_page, site, video):
    page = open_page()
    titles = shown(page, ".es-title")
    open_tab(page, "Twin")
    upload(page, "Open a video", {file.name: file.read_bytes() for file in video.files})
    expect(titles).to_have_text("Real: t004.tif")
    upload(page, "Open its tracks", {"tracks.csv": video.tracks.read_bytes()})
    expect(field(page, "Coordinates")).to_be_visible()
    press(page, "Make the twin")
    expect(shown(page, ".es-job")).to_contain_text("Done")
    expect(shown(page, ".es-figures")).to_contain_text(re.compile(r"F1 gap 0\.\d\d.*Tell apart"))
    expect(titles).to_have_text(["Real: t004.tif", "Twin: frame 4"])
    with redrawing(page):
        enter(page, "Frame", "2")
    expect(titles).to_have_text(["Real: t002.tif", "Twin: frame 2"])
    expect_report(page, "calibration")
    press(page, "Generate it…")
    enter(page, "Folder name", "twin")
    press(page, "Generate")
    expect(shown(page, ".es-dataset .es-job")).to_contain_text("Done")
    twin = Dataset(site.folder / "out" / "datasets" / "twin").images()
    real = tifffile.imread(video.files[1])
    assert (len(twin), np.squeeze(twin[2]).shape) == (7, real.shape)
    assert twin[2].mean() == pytest.approx(real.mean(), rel=0.15)
