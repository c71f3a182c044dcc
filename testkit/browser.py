"""Debian's Chromium, and a client that keeps cookies for where a browser is more than is needed."""

import re
import shutil
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
DESKTOP = {"viewport": {"width": 1240, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # It can then reach nothing but the test's own server.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])
        try:
            yield browser
        finally:
            browser.close()


class Client:
    def __init__(self, base):
        self.base = base
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        self._opener = urllib.request.build_opener(*handlers)

    def get(self, path, **form):
        """The status and the text. With fields, it is a POST."""
        data = urllib.parse.urlencode(form).encode() if form else None
        try:
            with self._opener.open(urllib.parse.urljoin(self.base, path), data, 30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()


def field(page, name):
    return re.search(rf'name="{name}" value="([^"]*)"', page)[1]
