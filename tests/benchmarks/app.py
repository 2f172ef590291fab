"""How many frames a second the browser view draws in Chromium, without a graphics card."""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import print_table
from playwright.sync_api import sync_playwright

from embryosim.experiments.app.colours import COLOURINGS
from embryosim.models import read_tracks, track_table

FRAMES = 60
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
WATCH = """() => {
    const frame = document.querySelector(".es-embryo .es-caption");
    window.drawn = new Map();
    new MutationObserver(() => {
        const text = frame.firstChild.textContent;
        if (!drawn.has(text)) drawn.set(text, performance.now());
    }).observe(frame, {childList: true});
}"""


@contextmanager
def served(tracks):
    main = "from embryosim.experiments.commands.cli import main; main()"
    command = [sys.executable, "-c", main, "app", str(tracks), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, cwd=tracks.parent, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                said += server.stderr.readline() or sys.exit(said)
            yield url[0]
        finally:
            server.kill()


def frames_a_second(browser, url, colouring):
    """Play to the end, at the page's own interval, and count only the frames that were drawn."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(300_000)
    page.goto(url)
    page.get_by_text("Frame 0 of").wait_for()
    page.get_by_label("Colour by").select_option(colouring)
    page.get_by_role("button", name="Step").click()
    page.get_by_text("Frame 1 of").wait_for()
    page.evaluate(WATCH)
    page.get_by_role("button", name="▶").click()
    page.wait_for_function(f"drawn.has('Frame {FRAMES} of {FRAMES}')", polling=500)
    times = page.evaluate("[...drawn.values()]")
    page.close()
    return 1000 * (len(times) - 1) / (times[-1] - times[0])


def main():
    if not (chromium := shutil.which("chromium")):
        print("The browser view is not measured: there is no Chromium.")
        return
    rows, table = [], track_table(read_tracks("zebrafish-full"))
    counts = table.groupby("t").size().to_numpy()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        first = len(counts) - FRAMES - 1
        path = Path(folder) / f"{first}.parquet"
        part = table[table["t"].between(first, first + FRAMES)]
        mothers = part["parent_track_id"].where(part["parent_track_id"].isin(part["track_id"]), 0)
        part.assign(t=part["t"] - first, parent_track_id=mothers).to_parquet(path)
        with served(path) as url:
            rates = {name: frames_a_second(browser, url, name) for name in COLOURINGS}
        nuclei = f"{counts[first]:,} to {counts[first + FRAMES]:,}"
        rows.append({"Nuclei in each of the two views": nuclei, **rates})
    print_table("Frames drawn a second while playing, by colouring", rows)


if __name__ == "__main__":
    main()
