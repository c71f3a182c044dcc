"""The page among the servers that sites put around it."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest
from playwright.sync_api import expect

from spamd.config import load_settings
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer
from testkit import dovecot, postfix
from testkit.browser import CHROMIUM, chromium, field
from testkit.daemon import Daemon
from testkit.letters import ham
from testkit.next_hop import NextHop
from testkit.office import office
from testkit.scams import of_kind
from testkit.talk import Talk
from testkit.waiting import eventually, free_port
from tests.store.conftest import postgres, url  # noqa: F401
from tests.web.rig import ANNA, BOB, Page, note

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@contextmanager
def tls_proxy(folder, port, backend):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "cert", folder / "key")

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", backend)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def serve():
        server = await asyncio.start_server(forward, "127.0.0.1", port, ssl=context)
        ready.set()
        await asyncio.to_thread(stop.wait)
        server.close()

    ready, stop = threading.Event(), threading.Event()
    (thread := threading.Thread(target=lambda: asyncio.run(serve()))).start()
    try:
        ready.wait(30)
        yield
    finally:
        stop.set()
        thread.join()


def test_behind_a_tls_proxy(folder):
    inner, outer = free_port(), free_port()
    web = {"address": f"127.0.0.1:{inner}", "url": f"https://127.0.0.1:{outer}/spam"}
    [id] = Page(folder).deliver([ham(100)], ANNA)
    with (
        NextHop() as hop,
        Daemon(folder, hop.url, web=web) as daemon,
        tls_proxy(folder, outer, inner),
        chromium() as browser,
    ):
        tab = browser.new_page(ignore_https_errors=True)
        tab.goto(TokenSigner(load_settings(daemon.config)).link(Viewer(ANNA)))
        tab.goto(f"{web['url']}/mail/{id}")
        tab.get_by_role("button", name="Spam").click()
        expect(tab.get_by_role("status")).to_contain_text("Learned 1 message as spam")
        assert tab.url.startswith(web["url"])
        assert [cookie["secure"] for cookie in tab.context.cookies()] == [True]


def test_on_postgresql_a_label_from_one_host_is_undone_from_another(tmp_path, url):  # noqa: F811
    pages = []
    for name in "ab":
        (tmp_path / name).mkdir()
        pages.append(Page(tmp_path / name, database=url, local_copy="mail.db"))
    first, second = pages
    [id] = first.deliver([note("Lunch")], ANNA)
    anna = first.visitor(ANNA)
    done = field(anna.post("/label", id=id, label="spam").text, "done")
    assert second.visitor(BOB).listed("/mail") == []
    assert second.labels(id) == {ANNA: ("spam", "report")}
    anna.client.application = second.app
    assert "Undone, for 1 message" in anna.post("/undo", done=done).text
    assert second.labels(id) == {}


@pytest.mark.skipif(not (postfix.AVAILABLE and dovecot.AVAILABLE), reason="needs mail servers")
def test_a_rescue_leaves_junk_and_undo_puts_back_dovecots_label():
    with office("milter") as site, chromium() as browser:
        site.receive(note("Lunch"), ANNA)
        site.receive(of_kind("scam", ANNA)[0], ANNA)
        with site.dovecot.client(ANNA) as client:
            client.select_folder("INBOX")
            client.move(client.search(["SUBJECT", "Lunch"]), "Junk")
        eventually(lambda: f"spam by {ANNA} (move" in site.run("history", "Lunch"))
        tab = browser.new_page()
        tab.goto(site.run("link", ANNA).strip())
        for position in (1, 0):
            tab.get_by_role("link", name="History").click()
            tab.locator(".what a").nth(position).click()
            tab.get_by_role("button", name="Good").click()
            expect(tab.get_by_role("status")).to_contain_text("as good mail")
            if position:
                tab.get_by_role("button", name="Undo").click()
                expect(tab.get_by_role("status")).to_contain_text("Undone")
                assert f"spam by {ANNA} (move" in site.run("history", "Lunch")
        expect(tab.get_by_role("status")).to_contain_text("Moved 1 from Junk to the Inbox")
        assert len(site.dovecot.messages(ANNA)) == len(site.dovecot.messages(ANNA, "Junk")) == 1


def test_the_overview_says_when_the_next_hop_is_down(folder):
    web = {"address": f"127.0.0.1:{free_port()}"}
    with (
        Daemon(folder, f"smtp://127.0.0.1:{free_port()}", web=web) as daemon,
        chromium() as browser,
    ):
        with Talk(daemon.port) as talk:
            assert talk.say(b"MAIL FROM:<a@example.net>").startswith(b"451")
        tab = browser.new_page()
        tab.goto(TokenSigner(load_settings(daemon.config)).link(Viewer("", admin=True)))
        expect(tab.locator("h1")).to_have_text("Needs attention")
        expect(tab.locator("main")).to_contain_text("The next hop does not answer")
        expect(tab.locator("svg").first).to_contain_text("now")
