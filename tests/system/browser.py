"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""
import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

PATIENCE = 60
SHIFT = 8
UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe"]


def find_chromium():
    return shutil.which(os.environ.get("MPIANALYZE_CHROMIUM", "chromium"))


def seconds(text):
    """A time as the page shows it."""
    number, _, unit = text.replace("−", "-").partition(" ")
    return float(number) * UNITS[unit] if unit else 0


class Browser:
    """One tab. `problems` collects console messages, exceptions, and requests for anything but the page."""

    def __init__(self, width=1400, height=900):
        self.problems = []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._received = b""
        self._last_id = 0
        self._session = None
        self._page = None
        self._loaded = False
        flags = [*FLAGS, f"--user-data-dir={self._profile.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", find_chromium(), *flags, "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def close(self):
        # Chromium ends when its pipe does.
        self._process.stdin.close()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            self._process.stdout.close()
            self._profile.cleanup()

    def _receive(self):
        while b"\0" not in self._received:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            data = os.read(self._process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has ended"
            self._received += data
        text, self._received = self._received.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(details)
        elif event == "Network.requestWillBeSent" and details["request"]["url"] not in (self._page, "data:,"):
            self.problems.append(details["request"]["url"])
        return message

    def call(self, method, **parameters):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": parameters}
        if self._session:
            request["sessionId"] = self._session
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def open(self, path, fragment=""):
        """Loads the file afresh, even if only the fragment differs."""
        self._page = Path(path).resolve().as_uri()
        for url in ("about:blank", f"{self._page}#{fragment}"):
            self._loaded = False
            self.call("Page.navigate", url=url)
            while not self._loaded:
                self._receive()
        self.settle()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, (answer["exceptionDetails"], self.problems)
        return answer["result"].get("value")

    def settle(self):
        """Waits for what the page has put off: the next frame, and timers that were set before this one."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 110)))")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({condition})"):
            assert time.monotonic() < deadline, (condition, self.problems)
            self.settle()

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def rows(self, selector):
        """The texts of the cells of each row."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector + ' tbody tr')})]"
                             ".map((row) => [...row.cells].map((cell) => cell.textContent.trim()))")

    def box(self, selector, text=""):
        """The place of the first such element whose text starts with `text`, once it is scrolled into view."""
        return self.evaluate(f"""(() => {{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find((node) => node.textContent.startsWith({json.dumps(text)}));
            node.scrollIntoView({{block: 'nearest'}});
            return node.getClientRects()[0].toJSON();
        }})()""")

    def mouse(self, action, x, y, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **details)

    def drag(self, start, end, modifiers=0):
        self.mouse("Pressed", *start, button="left", clickCount=1, modifiers=modifiers)
        if start != end:
            self.mouse("Moved", *end, button="left", buttons=1, modifiers=modifiers)
        self.mouse("Released", *end, button="left", clickCount=1, modifiers=modifiers)
        self.settle()

    def click(self, selector, text=""):
        box = self.box(selector, text)
        middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.drag(middle, middle)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
