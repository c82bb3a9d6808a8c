"""Loads a local page in headless Chromium and returns its requests and errors."""

import json
import os
import select
import shutil
import signal
import subprocess
from dataclasses import dataclass

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TIMEOUT_S = 60


@dataclass
class Visit:
    requests: list  # every address but the page's own and data: ones
    errors: list
    answer: object  # the value of the JavaScript expression


class DevTools:
    """The DevTools protocol over a pipe: JSON messages, each ended by a zero byte."""

    def __init__(self, process):
        self.process = process
        self.events = []
        self.pending = b""
        self.calls = 0

    def receive(self):
        while b"\0" not in self.pending:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium is silent"
            piece = os.read(self.process.stdout.fileno(), 1 << 16)
            assert piece, "Chromium has exited"
            self.pending += piece
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, session=None, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]


def load(tools, url, expression):
    target = tools.call("Target.createTarget", url="about:blank")["targetId"]
    session = tools.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
    for domain in ("Network", "Log", "Runtime", "Page"):
        tools.call(f"{domain}.enable", session)
    tools.call("Page.setLifecycleEventsEnabled", session, enabled=True)
    loader = tools.call("Page.navigate", session, url=url)["loaderId"]
    while not any(
        event["name"] == "load" and event["loaderId"] == loader
        for event in tools.seen("Page.lifecycleEvent")
    ):
        tools.receive()
    answer = tools.call("Runtime.evaluate", session, expression=expression, returnByValue=True)
    addresses = [event["request"]["url"] for event in tools.seen("Network.requestWillBeSent")]
    return Visit(
        [address for address in addresses if address != url and not address.startswith("data:")],
        tools.seen("Log.entryAdded", "Runtime.exceptionThrown"),
        answer["result"].get("value"),
    )


def visit(page, expression):
    # Chromium reads descriptor 3 and writes 4. No name resolves, so it can reach nothing.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM]
    command += ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--disable-dev-shm-usage", f"--user-data-dir={page.parent / 'profile'}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            return load(DevTools(process), page.as_uri(), expression)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
