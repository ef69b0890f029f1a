"""Drives one tab of a headless Chromium through its DevTools pipe, which needs no port and no library."""

import json
import os
import select
import subprocess
from itertools import count

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--hide-scrollbars"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# What a test's expressions may call. `choose` and `click` do what a user's hand does.
SHORTHAND = """
const all = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const texts = (selector, within) => all(selector, within).map((element) => element.textContent.trim());
const settle = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
const click = (selector, start = "") => {
  all(selector).find((element) => element.textContent.startsWith(start)).click();
  return settle();
};
const choose = (choices) => {
  for (const [name, value] of Object.entries(choices)) {
    const control = document.forms[0].elements[name];
    control.value = value;
    if (control.value !== value) throw Error(`${name} does not offer ${value}`);
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
};
"""


class Chromium:
    def __init__(self, program, profile):
        # Chromium reads commands from descriptor 3, and replies on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", program, f"--user-data-dir={profile}"]
        command += [*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids, self._unread, self._session, self.events = count(1), b"", {}, []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.communicate(timeout=60)  # Chromium ends when its pipe closes.

    def open(self, url, width=1280, scheme="light"):
        """Loads the page afresh, as a link from elsewhere does."""
        size = {"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        for address in ("about:blank", url):
            start = len(self.events)
            self.call("Page.navigate", url=address)
            while not any(event["method"] == "Page.loadEventFired" for event in self.events[start:]):
                self.events.append(self._receive())

    def __call__(self, expression):
        """Returns the value of a JavaScript expression, which may be a promise."""
        source = f"(async () => {{ {SHORTHAND} return {expression}; }})()"
        reply = self.call("Runtime.evaluate", expression=source, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply["result"]
        return reply["result"].get("value")

    def list_events(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def call(self, method, **params):
        command = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 120)[0], "Chromium does not reply"
            more = self._process.stdout.read(2**16)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
