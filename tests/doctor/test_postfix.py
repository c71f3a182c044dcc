"""Each shipped snippet is found sound, and each way to spoil one is named."""

import os
import re
import textwrap

import pytest

from spamd.config import load_settings
from spamd.doctor.findings import Level
from spamd.doctor.postfix import check_postfix
from spamd.doctor.programs import find
from testkit.postfix import SNIPPETS

pytestmark = pytest.mark.skipif(not find("postconf"), reason="Postfix is not installed")

SERVICES = """\
smtp    inet n - n - - smtpd
pickup  unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
lmtp    unix - - n - - lmtp
"""
MILTER = "listeners: [{protocol: milter, address: '%s', %s}]"


def findings(folder, master="", main="", config=""):
    """Postfix only has its files read. Nothing is started, and no connection is made."""
    files = {"main.cf": f"compatibility_level = 3.6\n{main}\n", "master.cf": master or SERVICES}
    for name, text in (files | {"p.yaml": f"database: mail.db\n{config}\n"}).items():
        (folder / name).write_text(text)
        os.utime(folder / name, (0, 0))  # postconf waits for a new file to settle
    return list(check_postfix(load_settings(folder / "p.yaml"), folder))


def snippet(name):
    """Its lines, and the listeners that its comment asks for."""
    text = (SNIPPETS / f"postfix-{name}.cf").read_text()
    asked = re.search(r"(?m)^#   listeners:\n(?:#     .*\n)+", text)[0]
    return text, textwrap.dedent(asked.replace("#", " "))


def with_snippet(folder, name, drop="\0", main="", keys=""):
    text, config = snippet(name)
    kept = "".join(line for line in text.splitlines(True) if not re.search(drop, line))
    master = SERVICES.partition("\n")[2] + kept
    return findings(folder, master, main, f"{config}    {keys}")


def faults(found):
    assert all(bool(each.fix) == (each.level is not Level.OK) for each in found)
    return "\n".join(f"{each.level}: {each.text}" for each in found if each.fix)


@pytest.mark.parametrize("name", ["after-queue", "before-queue"])
def test_the_snippets_are_sound_whatever_main_cf_refuses(tmp_path, name):
    main = "smtpd_helo_restrictions = reject_invalid_hostname\nheader_checks = regexp:/etc/checks"
    (found,) = with_snippet(tmp_path, name, main=main)
    assert found.level is Level.OK and "leads to 127.0.0.1:10025" in found.text


@pytest.mark.parametrize("name", ["milter", "shadow", "lmtp"])
def test_the_snippets_for_main_cf_are_sound(tmp_path, name):
    main, config = snippet(name)
    found = findings(tmp_path, main=main, config=config)
    assert found and not faults(found)


def test_submission_should_not_wait_for_the_milter(tmp_path):
    main, config = snippet("milter")
    master = f"{SERVICES}submission inet n - n - - smtpd\n"
    assert "Users cannot send" in faults(findings(tmp_path, master, main, config))
    master += "  -o smtpd_milters=$non_smtpd_milters\n"
    assert not faults(findings(tmp_path, master, main, config))


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        (
            "after-queue",
            {"drop": "content_filter=$", "main": "content_filter = pyspamd:localhost:10025"},
            "problem: Mail loops: content_filter of 127.0.0.1:10026 .*",
        ),
        (
            "before-queue",
            {"drop": "proxy_filter=$", "main": "at = 127.0.0.1:10025\nsmtpd_proxy_filter = $at"},
            "problem: Mail loops: smtpd_proxy_filter of 127.0.0.1:10026 .*",
        ),
        ("after-queue", {"drop": "size_limit=0"}, "problem: .* 10,240,000 bytes.* bounces"),
        ("before-queue", {"drop": "cleanup_service"}, "problem: .* near the limit is refused"),
        ("after-queue", {"keys": "reject: true"}, "warning: .* reject has no effect"),
        (
            "after-queue",
            {"keys": "reject: true", "drop": "send_xforward"},
            "problem: .* bounces to forged senders.\nwarning: .* your own users' too",
        ),
        ("before-queue", {"keys": "xforward_clients: [192.0.2.7]"}, "warning: .* own users' too"),
        ("before-queue", {"keys": "submission: true"}, "problem: .* to a submission listener.*"),
        ("before-queue", {"keys": "protocol: lmtp"}, "problem: .* speaks smtp .* expects lmtp"),
        ("before-queue", {"keys": "shadow: true"}, "warning: Mail waits while .*"),
        (
            "before-queue",
            {"main": "smtpd_milters = inet:localhost:8891"},
            "warning: .* no message.*",
        ),
        (
            "before-queue",
            {"drop": "proxy_options", "main": "smtpd_proxy_options = speed_adjust"},
            "warning: With speed_adjust.*",
        ),
        (
            "after-queue",
            {"drop": "helo_restr", "main": "smtpd_helo_restrictions = reject_invalid_hostname"},
            "warning: .* applies smtpd_helo_restrictions after the queue.*",
        ),
        ("after-queue", {"drop": "content_filter=py"}, "warning: No filter or transport .*"),
    ],
)
def test_a_spoilt_snippet(tmp_path, name, change, expected):
    assert re.fullmatch(expected + r"\.?", faults(with_snippet(tmp_path, name, **change)))


@pytest.mark.parametrize(
    ("main", "fails_open"),
    [
        ("smtpd_milters = inet:localhost:8891, inet:localhost:10030", False),
        ("smtpd_milters = inet:127.0.0.1:10030\nmilter_default_action = accept", True),
        ("smtpd_milters = inet:a:1 { inet:[127.0.0.1]:10030, default_action = accept }", True),
        ("smtpd_milters = {inet:a:1 default_action=accept} {inet:127.0.0.1:10030}", False),
    ],
)
def test_a_shadow_milter_must_fail_open(tmp_path, main, fails_open):
    found = findings(tmp_path, main=main, config=MILTER % ("127.0.0.1:10030", "shadow: true"))
    assert [each.level for each in found] == [Level.OK if fails_open else Level.WARNING]
    assert fails_open or "Mail waits" in found[0].text


def test_a_socket_that_postfix_cannot_reach(site):
    socket = site / "milter"
    socket.touch(0o600)
    files = {"main": f"smtpd_milters = unix:{socket}", "config": MILTER % (f"unix:{socket}", "")}
    assert f"{socket} is closed to the user postfix" in faults(findings(site, **files))
    socket.chmod(0o666)
    assert not faults(findings(site, **files))
    jailed = SERVICES.replace("inet n - n", "inet n - y")
    assert "smtp runs in a chroot" in faults(findings(site, jailed, **files))


def test_final_delivery_that_comes_back_to_postfix_loops(tmp_path):
    main = "virtual_transport = lmtp:inet:127.0.0.1:10024\nlmtp_send_xforward_command = yes"
    config = "listeners: [{protocol: lmtp, address: '127.0.0.1:10024', next_hop: '%s'}]"
    assert not faults(findings(tmp_path, main=main, config=config % "lmtp://127.0.0.1:24"))
    found = findings(tmp_path, main=main, config=config % "smtp://localhost:25")
    assert "Mail loops: virtual_transport" in faults(found)
