import re
import time
from unittest.mock import Mock

import pytest

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.errors import ConfigError, TryLaterError
from spamd.model.labels import Label, Source
from spamd.web.auth import passwords
from spamd.web.auth.viewer import Viewer
from testkit import dovecot
from testkit.browser import field
from testkit.post import prose
from tests.web.rig import ADMIN, ANNA, BOB, Page, Visitor, note, words

LISTS = ("/", "/mail", "/queue", "/campaigns", "/costs?tagged_ham=0.001")


def pyspamd(page, *arguments):
    return run(["--config", str(page.config), *arguments])


def test_every_route_but_these_needs_a_login(page):
    [id] = page.deliver([note("Secret plans")], ANNA)
    client, free = page.app.test_client(), set()
    for rule in page.app.url_map.iter_rules():
        for method in rule.methods & {"GET", "POST"}:
            answer = client.open(re.sub("<.*>", id, rule.rule), method=method)
            assert "Secret" not in answer.text
            if answer.status_code != 401:
                free.add(rule.endpoint)
    assert free == {
        *("static", "charts_css", "monitoring.health", "monitoring.metrics"),
        *("login.enter", "login.sign_in"),
    }


def test_a_user_sees_and_labels_only_their_own(page):
    his = page.deliver([note("Secret plans", "hidden treasure map") for _ in range(3)], BOB)
    [shared] = page.deliver([note("To both")], ANNA, BOB)
    page.add_labels(shared, Label.SPAM, BOB, Source.MOVE)
    anna = page.visitor(ANNA)
    for path in (*LISTS, "/mail?q=plans", "/mail?q=bob", f"/mail/{shared}"):
        text = anna.read(path)
        assert not any(word in text for word in ("Secret", BOB, *his)), path
    assert anna.listed(f"/mail?q={his[0]}") == []
    assert "Deliveries 1 " in words(anna.read("/"))
    assert anna.status(f"/mail/{his[0]}") == anna.status(f"/campaigns/{his[0]}") == 404
    assert anna.post("/label", id=his[0], label="spam").status_code == 404
    assert "Learned 1 message" in words(anna.post("/label", id=[shared, *his], label="ham").text)
    assert page.labels(his[0]) == {}


def test_namesakes_in_other_domains_and_bare_logins_are_strangers(page):
    page.deliver([note("Secret")], "anna@example.com", "anna", "")
    assert page.visitor(ANNA).listed("/mail") == []


@pytest.mark.parametrize(
    ("reads", "allowed"),
    [([], False), ([ANNA], False), ([BOB], True), (["@Example.org"], True), (["all"], True)],
)
def test_the_administrator_reads_text_only_where_allowed(folder, reads, allowed):
    page = Page(folder, {"admin_reads": reads})
    ids = page.deliver(
        [note("Secret jackpot", prose("jackpot casino win now big", 0)) for _ in range(2)], BOB
    )
    admin = page.visitor(ADMIN)
    assert admin.listed("/mail?q=bob") == ids[::-1]
    assert bool(admin.listed("/mail?q=jackpot")) == allowed
    for path in ("/mail", "/queue", "/campaigns", f"/mail/{ids[0]}", f"/campaigns/{ids[0]}"):
        assert ("jackpot" in admin.read(path)) == allowed, path
    assert "jackpot" not in admin.read("/costs?tagged_ham=1e12") or allowed
    admin.post("/label", id=ids[0], label="ham")
    assert page.labels(ids[0]) == {"": ("ham", "report")}


def test_an_administrator_with_a_mailbox_reads_that_one(page):
    page.deliver([note("Hers")], ANNA)
    page.deliver([note("Secret")], BOB)
    text = page.visitor(Viewer(ANNA, admin=True)).read("/mail")
    assert "Hers" in text and BOB in text and "Secret" not in text


def test_following_a_link_changes_nothing_and_it_works_again(page):
    [id] = page.deliver([note("Lunch")], ANNA)
    link = f"{page.way_in(ANNA)}?mail={id}&label=spam"
    stored = page.settings.database.read_bytes()
    for _ in range(2):
        visitor = Visitor(page.app.test_client())
        assert "Lunch" in visitor.read(link)
        assert visitor.status(f"/label?id={id}&label=spam") == visitor.status("/sign-out") == 405
    assert page.settings.database.read_bytes() == stored


def test_spoilt_and_expired_links_are_refused(page, monkeypatch):
    hers, admins = page.way_in(ANNA), page.way_in(ADMIN)
    swapped = f"{admins.rpartition('.')[0]}.{hers.rpartition('.')[2]}"
    visitor = Visitor(page.app.test_client())
    for link in (hers[:-5], swapped, "/enter/x", "/enter/%C3%A9.%00", "/enter/" + "A" * 9000):
        assert visitor.status(link) == 403
    anna, now = page.visitor(ANNA), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 13 * 3600)
    assert (anna.status("/"), visitor.status(admins), visitor.status(hers)) == (401, 403, 200)
    monkeypatch.setattr(time, "time", lambda: now + 7 * 86400 + 1)
    assert visitor.status(hers) == 403


def test_a_link_is_no_session(page):
    assert page.tokens.check("session", page.way_in(ANNA).removeprefix("/enter/")) is None


def test_forms_from_elsewhere_change_nothing(page):
    [id] = page.deliver([note("Lunch")], ANNA)
    anna, form = page.visitor(ANNA), {"id": id, "label": "spam"}
    for nonce in ("", "é", page.visitor(ANNA).nonce):
        assert anna.post("/label", nonce=nonce, **form).status_code == 403
    for site in ("cross-site", "same-site"):
        assert anna.post("/label", {"Sec-Fetch-Site": site}, **form).status_code == 403
    assert anna.post("/sign-in", nonce="", name=ANNA, password="x").status_code == 403
    assert page.labels(id) == {}
    assert anna.post("/label", back="//example.net/", **form).request.path == "/queue"


def test_signing_out_ends_all_of_that_users_sessions(page):
    here, there, bob = page.visitor(ANNA), page.visitor(ANNA), page.visitor(BOB)
    here.post("/sign-out")
    assert [one.status("/") for one in (here, there, bob)] == [401, 401, 200]
    assert page.visitor(ANNA).status("/") == 200


def test_signing_out_leaves_this_browser_even_if_nothing_can_be_stored(page, monkeypatch):
    anna = page.visitor(ANNA)
    monkeypatch.setattr(
        "spamd.training.maintenance.reach_writer", Mock(side_effect=TryLaterError("at /x"))
    )
    answer = anna.post("/sign-out")
    assert answer.status_code == 503 and "at /x" not in answer.text
    assert anna.status("/") == 401


@pytest.mark.parametrize("command", [("erase", "--yes"), ("link", "--revoke")])
def test_erasing_or_revoking_ends_links_and_sessions(page, command):
    page.deliver([note("Lunch")], ANNA)
    link, anna, bob = page.way_in(ANNA), page.visitor(ANNA), page.visitor(BOB)
    assert pyspamd(page, *command, ANNA.upper()) == 0
    if "erase" in command:
        for path in page.settings.database.parent.glob("mail.db*"):
            assert ANNA.encode() not in path.read_bytes()
    page.way_in(ANNA)  # a new link must not revive the old
    assert (anna.status("/"), anna.status(link), bob.status("/")) == (401, 403, 200)


def test_the_link_command(page, capsys):
    def viewer(*arguments):
        assert pyspamd(page, "link", *arguments) == 0
        token = capsys.readouterr().out.strip().removeprefix("http://127.0.0.1:10080/enter/")
        return page.tokens.check("link", token).viewer

    assert viewer() == ADMIN
    assert viewer("Anna+shop@example.org") == Viewer(ANNA)
    assert viewer("--admin", ANNA) == Viewer(ANNA, admin=True)
    assert pyspamd(page, "link", "") == 64
    page.config.write_text("database: mail.db")
    assert pyspamd(page, "link") == pyspamd(page, "digest") == 78


def test_cookies_are_closed_to_scripts_and_follow_the_url(folder):
    page = Page(folder, {"url": "https://mail.example.org/spam/"})
    assert page.tokens.link(ADMIN).startswith("https://mail.example.org/spam/enter/")
    cookie = page.app.test_client().get(page.way_in(ANNA)).headers["Set-Cookie"]
    assert {"Secure", "HttpOnly", "SameSite=Lax", "Path=/spam"} <= set(cookie.split("; "))


@pytest.mark.parametrize(
    ("web", "fault"),
    [
        ("{imap: imaps://mail.example.org}", "web: the page is off"),
        ("{address: 10080}", "web.address: '10080' is not a host and port"),
        ("{address: 'unix:/run/page'}", "web.address: the page needs a port"),
        ("{address: '0.0.0.0:10025'}", "web.address: another listener"),
        ("{ADDRESS, url: mail.example.org}", "web.url"),
        ("{ADDRESS, url: 'https://mail.example.org:99999'}", "web.url"),
        ("{ADDRESS, imap: 'imaps://anna@mail.example.org'}", "web.imap: write it like"),
        ("{address: '0.0.0.0:10080', imap: 'imaps://mail.example.org'}", "in the clear"),
        ("{ADDRESS, url: 'http://example.org', imap: 'imaps://example.org'}", "in the clear"),
        ("{ADDRESS, digest: {sender: a@example.org}}", "say who gets it"),
        ("{ADDRESS, digest: {users: [all], sender: a@example.org}}", "name your own domains"),
        ("{ADDRESS, digest: {users: [anna]}}", "web.digest.sender"),
        ("{ADDRESS, digest: {users: [a], sender: a@b.org, server: 'maildir:x'}}", "digest.server"),
    ],
)
def test_bad_settings_name_their_fault(tmp_path, web, fault):
    web = web.replace("ADDRESS", "address: '127.0.0.1:10080'")
    (tmp_path / "site.yaml").write_text(f"listeners: [{{protocol: milter}}]\nweb: {web}")
    with pytest.raises(ConfigError, match=fault):
        load_settings(tmp_path / "site.yaml")


@pytest.fixture(scope="module")
def imap():
    if not dovecot.AVAILABLE:
        pytest.skip("needs Dovecot, and root")
    with dovecot.Dovecot(["anna", "old", "anna+x"], extra="auth_username_chars =\n") as server:
        yield server


def sign_in(page, name, password=dovecot.PASSWORD, **more):
    visitor = Visitor(page.app.test_client())
    visitor.nonce = field(visitor.read("/sign-in"), "nonce")
    return visitor.post("/sign-in", name=name, password=password, **more)


def test_signing_in_with_an_imap_account(folder, imap, monkeypatch):
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", dovecot.PASSWORD)  # imap-train's, not a visitor's
    web = {"imap": f"imaps://127.0.0.1:{imap.imaps_port}", "imap_ca_file": str(imap.certificate)}
    page = Page(folder, web, users={"domain": "example.org", "aliases": {"old": "anna"}})
    [id] = page.deliver([note("Lunch")], ANNA)
    assert "Lunch" in sign_in(page, " Anna ", mail=id).text
    for name in ("old", "anna+x"):  # accounts of their own, whose mail goes to hers
        assert "is an alias" in sign_in(page, name).text
    for password in ("", "a\r\nb", "x" * 1000):
        assert sign_in(page, "anna", password).status_code == 403
    monkeypatch.setattr(passwords, "TRIES", 1)
    assert "is wrong" in sign_in(page, "anna", "guess").text
    assert sign_in(page, "ANNA").status_code == 429


def test_no_password_goes_to_an_untrusted_server(folder, imap):
    logins = imap.log.count("Login:")
    page = Page(folder, {"imap": f"imaps://127.0.0.1:{imap.imaps_port}"})
    assert sign_in(page, "anna").status_code == 503
    assert imap.log.count("Login:") == logins


def test_revoking_ends_what_it_says_or_fails(folder):
    before = Page(folder)
    anna, bob, deputy = map(before.visitor, (ANNA, BOB, Viewer("cat@example.org", admin=True)))
    page = Page(folder, users={"aliases": {BOB: ANNA}})
    assert pyspamd(page, "link", "--revoke", BOB) == pyspamd(page, "link", "--revoke") == 0
    assert [one.status("/") for one in (anna, bob, deputy)] == [200, 401, 401]
    assert pyspamd(page, "link", "--revoke", "nobody@example.org") == 66


def test_a_catch_all_gives_nobody_anothers_mail_or_sign_in(folder, capsys):
    page = Page(folder, users={"aliases": {"@example.org": ANNA}})
    [his] = page.deliver([note("Private")], BOB)
    assert page.visitor(ANNA).status(f"/mail/{his}") == 404
    assert pyspamd(page, "link", BOB) == 0
    token = capsys.readouterr().out.strip().rpartition("/")[2]
    assert page.tokens.check("link", token).viewer == Viewer(BOB)
