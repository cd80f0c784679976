"""A headless Chromium that can reach loopback only, driven through WebDriver, and a web server."""

import base64
import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
import time

import requests

DRIVER = shutil.which("chromedriver")
TAB, ENTER, ESCAPE, RIGHT, DOWN = "\ue004", "\ue007", "\ue00c", "\ue014", "\ue015"
LINUX = "X11; Linux x86_64"
SCREENS = {"desktop": (1280, 800), "phone": (360, 780)}
_FLAGS = (
    "--headless",
    "--no-sandbox",  # which root cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_IS_DRAWN = """
const main = document.querySelector("main");
return main.getAttribute("aria-busy") === "false" && main.dataset.shown === location.hash;
"""


class Browser:
    def __init__(self, address):
        self._http, self._address = requests.Session(), address
        self._http.trust_env = False
        wanted = {"goog:chromeOptions": {"args": _FLAGS}, "goog:loggingPrefs": {"browser": "ALL"}}
        started = self._ask("session", capabilities={"alwaysMatch": wanted})
        self._address += f"/session/{started['sessionId']}"

    def _ask(self, path, method="POST", **body):
        url, body = f"{self._address}/{path}".rstrip("/"), body if method == "POST" else None
        answer = self._http.request(method, url, json=body, timeout=120)
        assert answer.ok, answer.json()["value"]["message"]
        return answer.json()["value"]

    def _element(self, selector):
        found = self._ask("element", using="css selector", value=selector)
        return f"element/{next(iter(found.values()))}"

    def close(self):
        self._ask("", "DELETE")
        self._http.close()

    def devtools(self, command, **params):
        return self._ask("goog/cdp/execute", cmd=command, params=params)

    def emulate(self, width, height, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.devtools("Emulation.setDeviceMetricsOverride", **screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.devtools("Emulation.setEmulatedMedia", features=features)

    def script(self, code, *args):
        return self._ask("execute/sync", script=code, args=args)

    def wait_until(self, code, *args):
        end = time.monotonic() + 30
        while not self.script(code, *args):
            assert time.monotonic() < end, f"never true: {code}\n{self.text('body')}"
            time.sleep(0.02)

    def open(self, url):
        """Load it anew, as someone would who was sent the link."""
        self._ask("url", url="about:blank")
        self.devtools("Page.resetNavigationHistory")
        self._ask("url", url=url)
        self.wait_until(_IS_DRAWN)

    def open_document(self, url):
        """Load a page that has no script."""
        self._ask("url", url=url)

    def wait_for_link(self, part):
        """Wait until the address has this, and the page shows what the address names."""
        self.wait_until("return location.hash.includes(arguments[0])", part)
        self.wait_until(_IS_DRAWN)

    @property
    def url(self):
        return self._ask("url", "GET")

    def back(self):
        self._ask("back")
        self.wait_until(_IS_DRAWN)

    def click(self, selector):
        self._ask(f"{self._element(selector)}/click")
        self.wait_until(_IS_DRAWN)

    def choose(self, control, value):
        self.click(f'#{control} option[value="{value}"]')

    def pick(self, name, value):
        self.click(f'input[name="{name}"][value="{value}"]')

    def paste(self, selector, text):
        """Put text into a field at once, and press Enter."""
        self.script("document.querySelector(arguments[0]).select()", selector)
        self.devtools("Input.insertText", text=text)
        self.press(ENTER)

    def pretend(self, system):
        """Send the user agent of a system, such as `Windows NT 10.0; Win64; x64`."""
        agent = f"Mozilla/5.0 ({system}) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"
        self.devtools("Emulation.setUserAgentOverride", userAgent=agent, platform=system)

    def steps_in_history(self):
        return self.devtools("Page.getNavigationHistory")["currentIndex"]

    def type(self, selector, text):
        self._ask(f"{self._element(selector)}/value", text=text)

    def press(self, *keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._ask("actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])
        self.wait_until(_IS_DRAWN)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def texts(self, selector):
        code = "return [...document.querySelectorAll(arguments[0])].map((x) => x.innerText)"
        return self.script(code, selector)

    def is_focused(self, selector):
        return self.script("return document.activeElement.matches(arguments[0])", selector)

    def style(self, selector, name):
        return self._ask(f"{self._element(selector)}/css/{name}", "GET")

    def copy_commands(self):
        """Press each Copy button, and return what the clipboard held after each."""
        allowed = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        self.devtools("Browser.grantPermissions", permissions=allowed)
        copied = []
        for number in range(1, len(self.texts("#commands .command")) + 1):
            button = f"#commands .command:nth-of-type({number}) button"
            self.click(button)
            is_done = "return document.querySelector(arguments[0]).textContent === 'Copied'"
            self.wait_until(is_done, button)
            copied.append(self.script("return navigator.clipboard.readText()"))
        return copied

    def errors(self):
        """Return what the console has said since the last call: exceptions and blocked requests."""
        entries = self._ask("se/log", type="browser")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]

    def screenshot(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(self._ask("screenshot", "GET")))


@contextlib.contextmanager
def started():
    with subprocess.Popen([DRIVER, "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            said = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            port = next(filter(None, said))[1]
            with contextlib.closing(Browser(f"http://127.0.0.1:{port}")) as browser:
                yield browser
        finally:
            driver.terminate()


class _Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def copyfile(self, source, destination):
        self.server.sent.append(os.fstat(source.fileno()).st_size)
        super().copyfile(source, destination)


@contextlib.contextmanager
def served(folder):
    """Serve the folder below a path, as GitHub Pages does. `sent` has the size of each answer."""
    handler = functools.partial(_Files, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.sent, server.url = [], f"http://127.0.0.1:{server.server_port}/{folder.name}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
