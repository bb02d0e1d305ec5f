"""Headless Chromium, driven through the DevTools protocol on a pair of pipes. It needs no driver and no port."""

import base64
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = ("--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND")
TIMEOUT = 60
KEY_CODES = {"Escape": 27, "ArrowUp": 38, "ArrowDown": 40}


def find_browser():
    return next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", ""), *PROGRAMS))), None)


class Browser:
    """One tab. `problems` are the exceptions and error messages of the page, and `requests` what it has loaded."""

    def __init__(self, program):
        self.profile = tempfile.TemporaryDirectory(prefix="tripline-browser-", ignore_cleanup_errors=True)
        (their_in, self.orders), (self.answers, their_out) = os.pipe(), os.pipe()
        theirs = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 5) for each in (their_in, their_out)]
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.log = open(Path(self.profile.name) / "log", "w+")
        self.process = subprocess.Popen(
            [program, *FLAGS, *as_root, f"--user-data-dir={self.profile.name}"], stdin=subprocess.DEVNULL, stdout=self.log,
            stderr=self.log, start_new_session=True, close_fds=False,
            preexec_fn=lambda: (os.dup2(theirs[0], 3), os.dup2(theirs[1], 4)))
        for each in (their_in, their_out, *theirs):
            os.close(each)
        self.unread, self.number, self.tab = b"", 0, {}
        self.problems, self.requests, self.is_loaded = [], [], False
        target = self.send("Target.createTarget", url="about:blank")
        self.tab = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(1400, 900)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.orders)
        os.close(self.answers)
        self.log.close()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.answers, 1 << 20) if select.select([self.answers], [], [], TIMEOUT)[0] else b""
            if not chunk:
                raise RuntimeError(f"the browser does not answer: {Path(self.log.name).read_text()[-2000:]}")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.notice(message.get("method"), message.get("params"))
        return message

    def notice(self, event, facts):
        if event == "Runtime.exceptionThrown":
            self.problems.append(facts["exceptionDetails"])
        elif event == "Log.entryAdded" and facts["entry"]["level"] == "error":
            self.problems.append(facts["entry"]["text"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(facts["request"]["url"])
        elif event == "Page.loadEventFired":
            self.is_loaded = True

    def send(self, method, **parameters):
        self.number += 1
        os.write(self.orders, json.dumps({"id": self.number, "method": method, "params": parameters, **self.tab}).encode() + b"\0")
        while (message := self.receive()).get("id") != self.number:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def value(self, expression):
        """Of a JavaScript expression, or of the promise that it gives."""
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')} {self.problems}")
        return answer["result"].get("value")

    def settle(self):
        """Returns once what has happened so far is painted."""
        self.value("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return self

    def open(self, path, fragment=""):
        """`path` is not the one that is open."""
        self.problems, self.requests, self.is_loaded = [], [], False
        self.send("Page.navigate", url=Path(path).resolve().as_uri() + fragment)
        while not self.is_loaded:
            self.receive()
        return self.settle()

    def resize(self, width, height):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        return self.settle()

    def prefer(self, scheme):
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        return self.settle()

    def each(self, selector, expression="e.textContent.trim()"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def rows(self, selector):
        """A table's rows as dictionaries by heading."""
        headings, *rows = self.each(f"{selector} tr", "[...e.cells].map(cell => cell.textContent.trim())")
        return [dict(zip(headings, row)) for row in rows]

    def spot(self, selector, text=""):
        """Where the first such element whose text starts with `text` is, once it is scrolled into sight."""
        return self.value(f"""(e => (e.scrollIntoView({{block: "nearest"}}), e.getBoundingClientRect().toJSON()))(
            [...document.querySelectorAll({json.dumps(selector)})].find(e => e.textContent.trim().startsWith({json.dumps(text)})))""")

    def mouse(self, kind, box, across=0.5, **more):
        self.send("Input.dispatchMouseEvent", type=kind, x=box["x"] + across * box["width"], y=box["y"] + box["height"] / 2, **more)

    def hover(self, selector, text=""):
        self.mouse("mouseMoved", self.spot(selector, text))
        return self.settle()

    def drag(self, selector, text="", start=0.5, end=0.5):
        box = self.spot(selector, text)
        self.mouse("mousePressed", box, start, button="left", buttons=1, clickCount=1)
        if end != start:
            self.mouse("mouseMoved", box, end, button="left", buttons=1)
        self.mouse("mouseReleased", box, end, button="left", clickCount=1)
        return self.settle()

    click = drag

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        return self.settle()

    def search(self, text):
        self.value("document.getElementById('search').focus(), document.getElementById('search').select()")
        self.send("Input.insertText", text=text)
        return self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
