"""Drives headless Firefox through WebDriver BiDi, on a port of the loopback interface that it chooses."""
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import websocket

from browser import PATIENCE, Tab

KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Escape": "\ue00c", "ArrowLeft": "\ue012",
        "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
# With no names resolved, its own services reach nothing.
PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "general.smoothScroll": False,
               "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False}


def find_firefox():
    return shutil.which(os.environ.get("MPIANALYZE_FIREFOX", "firefox-esr")) or shutil.which("firefox")


class Firefox(Tab):
    def __init__(self, width=1400, height=900):
        super().__init__()
        profile = Path(self._profile.name)
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [find_firefox(), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0",
             "about:blank"], env={**os.environ, "HOME": str(profile)},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self._connect(profile / "WebDriverBiDiServer.json")
            self.resize(width, height)
        except BaseException:
            self._process.kill()
            raise

    def _connect(self, address):
        deadline = time.monotonic() + PATIENCE
        while not (address.exists() and address.read_text().strip().endswith("}")):
            assert time.monotonic() < deadline and self._process.poll() is None, "Firefox does not start"
            time.sleep(0.05)
        port = json.loads(address.read_text())["ws_port"]
        self._socket = websocket.create_connection(f"ws://127.0.0.1:{port}/session", PATIENCE, suppress_origin=True,
                                                   http_no_proxy=["127.0.0.1"], skip_utf8_validation=True)
        self.call("session.new", capabilities={})
        # A new tab has the focus, which the first leaves in the address bar.
        self._context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self._context])

    def close(self):
        self._process.terminate()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            self._socket.shutdown()
            self._profile.cleanup()

    def call(self, method, **parameters):
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv())).get("id") != self._last_id:
            url = message["params"].get("request", {}).get("url", "")
            # Firefox draws its own controls with fonts in data URLs.
            if url.partition("#")[0] != self._page and not url.startswith("data:"):
                self.problems.append(url or message["params"])
        assert message["type"] == "success", message
        return message["result"]

    def resize(self, width, height, scale=1):
        self.call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": height},
                  devicePixelRatio=scale)

    def _navigate(self, url):
        self.call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.call("script.evaluate", target={"context": self._context}, awaitPromise=True,
                           expression=f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))")
        assert answer["type"] == "success", (answer, self.problems)
        return json.loads(answer["result"]["value"])

    def _act(self, **sources):
        self.call("input.performActions", context=self._context,
                  actions=[{"type": kind, "id": kind, "actions": actions} for kind, actions in sources.items()])

    @staticmethod
    def _to(x, y):
        return {"type": "pointerMove", "x": round(x), "y": round(y)}

    def _move(self, x, y):
        self._act(pointer=[self._to(x, y)])

    def _wheel(self, x, y, down):
        self._act(wheel=[{"type": "scroll", "x": round(x), "y": round(y), "deltaX": 0, "deltaY": down}])

    def _drag(self, start, end, shift):
        moves = [self._to(*start), {"type": "pointerDown", "button": 0}, *[self._to(*end)] * (start != end),
                 {"type": "pointerUp", "button": 0}]
        held = [{"type": "keyDown", "value": KEYS["Shift"]}, *[{"type": "pause"}] * len(moves),
                {"type": "keyUp", "value": KEYS["Shift"]}]
        self._act(pointer=moves, **({"key": held} if shift else {}))

    def _press(self, keys):
        self._act(key=[{"type": kind, "value": KEYS.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")])

    def _capture(self):
        return self.call("browsingContext.captureScreenshot", context=self._context)["data"]
