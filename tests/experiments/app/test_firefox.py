"""Number boxes, upload and download in Firefox, driven through WebDriver BiDi."""

import json
import re
import shutil
import subprocess
import time
import tomllib
from itertools import count
from pathlib import Path

import pytest

client = pytest.importorskip("websockets.sync.client")

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Firefox")

ENTER, ESCAPE = "\ue007", "\ue00c"
PREFERENCES = {
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "network.dns.disabled": True,  # so that it reaches nothing but the app
    "ui.prefersReducedMotion": 1,
}


class Page:
    def __init__(self, socket, patience):
        self._socket, self._patience, self._serials = socket, patience, count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]  # has focus

    def _send(self, method, **params):
        serial = next(self._serials)
        self._socket.send(json.dumps({"id": serial, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(self._patience))).get("id") != serial:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def do(self, method, **params):
        return self._send(method, context=self._context, **params)

    def evaluate(self, expression):
        target = {"context": self._context}
        return self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )

    def until(self, condition):
        deadline = time.monotonic() + self._patience
        while not (found := condition()):
            assert time.monotonic() < deadline, self.evaluate("document.body.innerText")
            time.sleep(0.3)
        return found

    def expect(self, expression):
        self.until(lambda: self.evaluate(expression).get("result", {}).get("value"))

    def expect_text(self, text):
        self.expect(f"document.body.innerText.includes({json.dumps(text)})")

    def element(self, label):
        return {"sharedId": self.evaluate(labelled(label))["result"]["sharedId"]}

    def click(self, label):
        origin = {"type": "element", "element": self.element(label)}
        actions = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        actions += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.do(
            "input.performActions", actions=[{"type": "pointer", "id": "p", "actions": actions}]
        )

    def type(self, label, keys):
        self.click(label)
        self.evaluate(f"{labelled(label)}.select()")
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.do("input.performActions", actions=[{"type": "key", "id": "k", "actions": actions}])


def labelled(label):
    return f"document.querySelector('[aria-label=\"{label}\"]')"


@pytest.fixture
def page(site, tmp_path):
    (profile := tmp_path / "profile").mkdir()
    preferences = PREFERENCES | {"browser.download.dir": str(tmp_path)}
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    log = tmp_path / "firefox.log"
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as firefox:
        try:
            deadline = time.monotonic() + site.patience
            while not (address := re.search(r"ws://\S+(?=\n)", log.read_text())):
                assert firefox.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.3)
            options = {"open_timeout": site.patience, "ping_interval": None, "proxy": None}
            with client.connect(f"{address[0]}/session", **options) as socket:
                page = Page(socket, site.patience)
                page.do("browsingContext.navigate", url=site.url, wait="complete")
                yield page
        finally:
            firefox.kill()


def test_number_boxes_upload_and_download(page, tracks_file, tmp_path):
    for text in ("Frame 0 of 11", "STEP", "Play Interval", "Render Interval", "Any setting"):
        page.expect_text(text)  # after which nothing moves any more
    for label, text, in_force in (("Fraction", "0,3", "1"), ("Seed", "4-2", "0")):
        page.type(label, text + ENTER)
        page.expect_text(f"“{text}” is not a number")
        page.type(label, ESCAPE)
        page.expect(f"{labelled(label)}.value === '{in_force}'")
    page.type("Fraction", "0.5" + ENTER)
    page.expect_text("Simulated · 20 nuclei")

    mine = shutil.copy(tracks_file, tmp_path / "mine.csv")
    page.do("input.setFiles", element=page.element("Open tracks"), files=[str(mine)])
    page.expect_text("Real: mine.csv · 40 nuclei")

    page.type("Seed", "42")  # which the click on the button has to commit
    page.click("Download config")
    saved = tmp_path / "config.toml"
    page.until(lambda: saved.exists() and saved.stat().st_size and not [*tmp_path.glob("*.part")])
    config = tomllib.loads(saved.read_text("utf-8"))
    assert (config["seed"], config["embryo"]["fraction"]) == (42, 0.5)
    assert Path(config["tracks"]).read_bytes() == tracks_file.read_bytes()
