"""Drives a page as a user would, and headless Chromium through the DevTools protocol, over a pair of pipes."""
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
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe"]


def find_chromium():
    return shutil.which(os.environ.get("MPIANALYZE_CHROMIUM", "chromium"))


def seconds(text):
    """A time as the page shows it."""
    number, _, unit = text.replace("−", "-").partition(" ")
    return float(number) * UNITS[unit] if unit else 0


class Tab:
    """One tab of any browser. `problems` collects console messages, exceptions, and requests for anything but the page.

    Pages open in `theme`, if that is set.
    """

    def __init__(self):
        self.problems = []
        self.theme = None
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._last_id = 0
        self._page = None

    def open(self, path, fragment=""):
        """Loads the file afresh, even if only the fragment differs."""
        self._page = f"{Path(path).resolve().as_uri()}?{self._last_id}"
        self._navigate(f"{self._page}#{fragment}{f'&theme={self.theme}' if self.theme else ''}")

    def settle(self, after_gesture=False):
        """Waits for what the page has put off: the next frame, and the timers that a gesture sets."""
        self.evaluate(f"new Promise((done) => requestAnimationFrame(() => setTimeout(done, {110 * after_gesture})))")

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

    def hover(self, x, y):
        """Returns the lines of the tooltip."""
        self._move(x, y)
        self.settle()
        return self.texts(".tooltip div")

    def wheel(self, x, y, down):
        self._wheel(x, y, down)
        self.settle(after_gesture=True)

    def drag(self, start, end, shift=False):
        self._drag(start, end, shift)
        self.settle(after_gesture=start != end)

    def click_at(self, x, y):
        self.drag((x, y), (x, y))

    def click(self, selector, text=""):
        box = self.box(selector, text)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys):
        self._press(keys)
        self.settle()

    def back(self):
        self.evaluate("new Promise((done) => { addEventListener('hashchange', () => done()); history.back(); })")
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self._capture()))


class Browser(Tab):
    """Chromium."""

    def __init__(self, width=1400, height=900):
        super().__init__()
        self._received = b""
        self._session = None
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

    def _navigate(self, url):
        self._loaded = False
        self.call("Page.navigate", url=url)
        while not self._loaded:
            self._receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, (answer["exceptionDetails"], self.problems)
        return answer["result"].get("value")

    def _mouse(self, action, x, y, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **details)

    def _move(self, x, y):
        self._mouse("Moved", x, y)

    def _wheel(self, x, y, down):
        self._mouse("Wheel", x, y, deltaX=0, deltaY=down)

    def _drag(self, start, end, shift):
        held = {"button": "left", "modifiers": 8 * shift}
        self._mouse("Pressed", *start, clickCount=1, **held)
        if start != end:
            self._mouse("Moved", *end, buttons=1, **held)
        self._mouse("Released", *end, clickCount=1, **held)

    def _press(self, keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            details = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **details)
            self.call("Input.dispatchKeyEvent", type="keyUp", **details)

    def _capture(self):
        return self.call("Page.captureScreenshot")["data"]
