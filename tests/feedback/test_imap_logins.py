"""TLS, secrets and accounts."""

import logging
import os
import subprocess
import sys

import pytest

from spamd.feedback.imap import session
from testkit.dovecot import MASTER, MASTER_PASSWORD, PASSWORD, Dovecot
from testkit.letters import spam
from testkit.waiting import free_port
from tests.feedback.wiretap import Wiretap


@pytest.fixture
def no_password(site, monkeypatch):
    monkeypatch.delenv("PYSPAMD_IMAP_PASSWORD")


def fails(result, status, words):
    assert (result.status, words in result.err) == (status, True), result
    assert PASSWORD not in result.out + result.err


def test_implicit_tls_is_verified(site, alice):
    url, trust = alice.server.url(alice.name, "imaps"), ("--ca-file", alice.server.certificate)
    fails(site.run("imap-train", url), os.EX_UNAVAILABLE, "certificate is not trusted")
    other_name = url.replace("127.0.0.1", "localhost")
    fails(site.run("imap-train", other_name, *trust), os.EX_UNAVAILABLE, "Hostname mismatch")
    site.succeed("imap-train", url, *trust)


def test_beyond_loopback_no_login_is_sent_before_verified_starttls(site, alice, monkeypatch):
    monkeypatch.setattr(session, "is_loopback", lambda _: False)
    with Wiretap(alice.server.imap_port) as tap:
        fails(site.run("imap-train", tap.url(alice.name)), os.EX_UNAVAILABLE, "not trusted")
        site.succeed("imap-train", tap.url(alice.name), "--ca-file", alice.server.certificate)
    assert tap.sent.count(b"STARTTLS") == 2
    assert b"AUTHENTICATE" not in tap.sent
    assert b"LOGIN" not in tap.sent


def test_beyond_loopback_a_server_without_tls_is_refused(site, imap_server, monkeypatch):
    monkeypatch.setattr(session, "is_loopback", lambda _: False)
    with Dovecot(["eve"], extra="ssl = no\n") as server, Wiretap(server.imap_port) as tap:
        fails(site.run("imap-train", tap.url("eve")), os.EX_UNAVAILABLE, "not offer STARTTLS")
    assert b"AUTHENTICATE" not in tap.sent
    assert b"LOGIN" not in tap.sent


def test_only_loopback_addresses_are_loopback():
    addresses = ["127.0.0.1", "::1", "192.0.2.1", "10.0.0.1", "fe80::1"]
    assert list(map(session.is_loopback, addresses)) == [True, True, False, False, False]


def test_a_wrong_scheme_port_or_ca_file_is_explained(site, alice):
    secure = alice.url.replace("imap:", "imaps:")
    fails(site.run("imap-train", secure), os.EX_UNAVAILABLE, "write imap:// for STARTTLS")
    fails(site.run("imap-train", alice.url, "--ca-file", site.config), os.EX_CONFIG, "PEM")
    closed = f"imap://a@127.0.0.1:{free_port()}"
    fails(site.run("imap-train", closed), os.EX_TEMPFAIL, "Connection refused")


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "\n{}\nlogin: notes\n"])
def test_a_password_file_works_as_people_save_it(site, newcomer, no_password, saved):
    zoe = newcomer("zoe@example.org")
    (site.folder / "secret").write_bytes(saved.format("pässwört mit Lücken").encode())
    site.succeed("imap-train", zoe.url, "--password-file", "secret")


@pytest.mark.parametrize(
    "source",
    [
        "password_file: secret",
        "password_command: cat secret",
        "token_command: cat secret",
        "password_env: MAIL_SECRET",
        "password_credential: secret",
        "",
    ],
)
def test_every_source_of_a_secret(site, alice, no_password, monkeypatch, caplog, source):
    for name in ("secret", "imap-password"):
        (site.folder / name).write_text(PASSWORD)
    monkeypatch.setenv("MAIL_SECRET", PASSWORD)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(site.folder))
    monkeypatch.chdir("/")
    site.configure(f"imap:\n  accounts:\n  - url: {alice.url}\n    {source}\n")
    caplog.set_level(logging.DEBUG)
    with Wiretap(alice.server.imap_port) as tap:
        site.config.write_text(site.config.read_text().replace(alice.url, tap.url(alice.name)))
        site.succeed("imap-train")
    assert (b"AUTHENTICATE XOAUTH2" in tap.sent) == source.startswith("token")
    secret_line = tap.sent.partition(b"AUTHENTICATE")[2].split(b"\r\n")[1].decode()
    assert PASSWORD not in caplog.text
    assert secret_line not in caplog.text


def test_a_terminal_is_asked_for_the_password(site, alice, no_password, monkeypatch):
    fails(site.run("imap-train", alice.url), os.EX_CONFIG, "set PYSPAMD_IMAP_PASSWORD")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("click.termui.hidden_prompt_func", lambda _: PASSWORD)
    site.succeed("imap-train", alice.url)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--password-file", "lost"], os.EX_CONFIG, "lost: No such file"),
        (["--password-file", "utf16"], os.EX_CONFIG, "save it as UTF-8"),
        (["--password-file", os.devnull], os.EX_CONFIG, "is empty"),
        (["--password-command", f"echo {PASSWORD}; false"], os.EX_CONFIG, "failed with status 1"),
        (["--password-command", f"echo {PASSWORD}!"], os.EX_NOPERM, "login was refused"),
        (["--token-command", f"echo {PASSWORD}!"], os.EX_NOPERM, "login was refused"),
        (["--password-file", "a", "--token-command", "b"], os.EX_CONFIG, "keep one"),
        (["--dry-run", "--watch"], os.EX_USAGE, "do not go together"),
    ],
)
def test_a_bad_secret_is_explained_and_never_shown(site, imap_server, options, status, words):
    (site.folder / "utf16").write_text(PASSWORD, "utf-16")
    fails(site.run("imap-train", imap_server.url("user0@example.org"), *options), status, words)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (f"imap://alice:{PASSWORD}@127.0.0.1:PORT", "the URL holds a password"),
        (f"imap://alice@example.org:{PASSWORD}/#@127.0.0.1:PORT", "the URL holds a password"),
        ("127.0.0.1:PORT", "needs imaps:// or imap://"),
        ("imap://127.0.0.1:PORT", "a login and a host"),
        ("imap://alice@127.0.0.1:imap", "port is not valid"),
        ("imap://alice@127.0.0.1:PORT/Junk", "name folders separately"),
        ("imap://alice%0D%0A@127.0.0.1:PORT", "control character"),
    ],
)
def test_a_bad_url_is_explained_and_never_shown(site, imap_server, url, words):
    url = url.replace("PORT", str(imap_server.imap_port))
    fails(site.run("imap-train", url), os.EX_CONFIG, words)


def test_a_master_user_visits_many_and_goes_on_past_a_bad_account(site, newcomer, monkeypatch):
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", MASTER_PASSWORD)
    alice, bob, carol = newcomer(), newcomer(), newcomer()
    for number, person in enumerate((alice, bob, carol)):
        person.put("Junk", spam(number))
    site.configure(
        "imap:\n  accounts:\n  - url: nonsense\n"
        f"  - url: {alice.server.url(MASTER)}\n    users: [{alice.name}, gone@example.org]\n"
        f"    users_command: echo {bob.name}\n"
    )
    result = site.run("imap-train")
    fails(result, os.EX_CONFIG, "imap.accounts[0]: the URL needs")
    assert "gone@example.org at 127.0.0.1: the login was refused" in result.err
    assert [line for line in result.out.splitlines() if line[0] != " "] == [
        f"{person.name} at 127.0.0.1: learned 1 spam found in Junk." for person in (alice, bob)
    ]
    out = site.succeed("imap-train", carol.server.url(f"{carol.name}*{MASTER}"))
    assert out.startswith(f"{carol.name} at 127.0.0.1: learned 1 spam")


def test_with_no_account_it_says_what_to_give(site):
    fails(site.run("imap-train"), os.EX_USAGE, "Give a URL such as")


def test_the_mailbox_of_a_user_who_opted_out_is_not_even_opened(site, alice):
    site.configure(f"users: {{opt_out: [{alice.name}]}}\n")
    with Wiretap(alice.server.imap_port) as tap:
        assert "left alone" in site.succeed("imap-train", tap.url(alice.name))
    assert tap.connections == 0


def test_a_login_teaches_the_person_whose_alias_it_is(site, alice):
    site.configure(f"users: {{aliases: {{{alice.name}: ann@example.org}}}}\n")
    alice.put("Junk", spam(0))
    site.succeed("imap-train", alice.url)
    with site.open() as pipeline:
        assert pipeline.explain(spam(0), "Ann+shop@example.org").label == "spam"


def test_a_private_ca_needs_no_extension_that_public_ones_must_have(site, tmp_path):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=imap -keyout imap.key -out imap.csr",
        "x509 -req -in imap.csr -CA ca.pem -CAkey ca.key -extfile names -out imap.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    extra = f"ssl_cert = <{tmp_path}/imap.pem\nssl_key = <{tmp_path}/imap.key\n"
    with Dovecot(["eve"], extra=extra) as server:
        site.succeed("imap-train", server.url("eve", "imaps"), "--ca-file", tmp_path / "ca.pem")
