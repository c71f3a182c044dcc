"""The daemon, a DNS server and a next hop."""

import shutil
import smtplib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.config import load_settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.protocols.spamc_client import ask
from spamd.types import LabelledMessage
from testkit import milter
from testkit.daemon import Daemon
from testkit.dns import HANG, Dns, signed
from testkit.letters import result, spam
from testkit.next_hop import NextHop
from testkit.waiting import eventually, free_port
from tests.senders.mail import ANNA, BOB, STRANGER, forged, hop, sent_to, written

HOME = "bergwerk.example"


class Site:
    def __init__(self, folder, dns, next_hop):
        self.dns, self.hop = dns, next_hop
        self.ports = {name: free_port() for name in ("milter", "spamc", "submission")}
        senders = {"verify": True, "nameservers": [dns.address], "dns_seconds": 2}
        senders |= {"allow": [HOME], "deny": ["denied.example"], "client_lists": ["bl.example"]}
        self.daemon = daemon = Daemon(
            folder, next_hop.url, {"reject": True}, senders=senders, starter=False
        )
        others = [
            {"protocol": "milter"},
            {"protocol": "spamc"},
            {"next_hop": next_hop.url, "submission": True},
        ]
        for listener, port in zip(others, self.ports.values(), strict=True):
            listener["address"] = f"127.0.0.1:{port}"
        daemon.configure(listeners=[daemon.listener, *others], retention={"text_days": 0})

    def pipeline(self):
        return Pipeline(load_settings(self.daemon.config))

    def send(self, message, sender="x@elsewhere.example", recipient=BOB, port=None):
        with smtplib.SMTP("127.0.0.1", port or self.daemon.port, "localhost", 30) as client:
            client.sendmail(sender, [recipient], message)
        return next(one.data for one in reversed(self.hop.messages) if one.data.endswith(message))

    def verdict(self, protocol, message):
        if protocol == "smtp":
            marked = self.send(hop(STRANGER) + message)
        elif protocol == "spamc":
            marked = ask(
                ("127.0.0.1", self.ports["spamc"]), "HEADERS", hop(STRANGER) + message, BOB
            )
        else:
            with milter.Mta(self.ports["milter"]) as mta:
                mta.sock.sendall(milter.client(STRANGER.encode()))
                marked = milter.inserted(mta.send(message))
        return result(marked)["verdict"]


@pytest.fixture(scope="module")
def site(school, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for path in school.glob("mail.db*"):
        shutil.copy(path, folder)
    with Dns() as dns, NextHop() as next_hop:
        for domain in (HOME, "friend.example", "robot.example", "shop.example"):
            dns.publish_keys(domain)
        site = Site(folder, dns, next_hop)
        with site.daemon:
            yield site


@pytest.mark.parametrize("protocol", ["smtp", "milter", "spamc"])
def test_each_listener_verifies(site, protocol):
    message = signed(written(ANNA, 1, spam), HOME, canonicalize=(b"simple", b"simple"))
    assert site.verdict(protocol, message) == "ham"
    assert site.verdict(protocol, message + b"altered\r\n") == "spam"
    assert site.verdict(protocol, forged(ANNA, 2, spam)) == "spam"


def test_denied_mail_is_refused(site):
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        site.send(hop() + written("a@denied.example"))
    assert refusal.value.smtp_code // 100 == 5


def test_a_resolver_that_hangs_holds_up_no_other_mail_and_condemns_none(site):
    site.dns.zone["_dmarc.slow.example"] = site.dns.zone["ed._domainkey.slow.example"] = HANG
    slow = hop() + signed(written("a@slow.example", 3), "slow.example")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(site.send, slow)
        eventually(lambda: "_dmarc.slow.example" in site.dns.asked)
        assert site.verdict("smtp", written(number=4)) == "ham" and not waiting.done()
        assert result(waiting.result())["verdict"] == "ham"
    assert "DNS gave no answer" in site.daemon.log


def test_submitted_mail_makes_a_correspondent_and_a_bounce_does_not(site):
    def from_(domain):
        return site.verdict("smtp", signed(written(f"a@{domain}", 5, spam), domain))

    assert from_("friend.example") == "spam"
    site.send(sent_to("a@robot.example"), "", "a@robot.example", site.ports["submission"])
    site.send(sent_to("Undisclosed:;"), BOB, "a@friend.example", site.ports["submission"])
    eventually(lambda: from_("friend.example") == "ham")
    assert from_("robot.example") == "spam"


def test_a_later_lesson_sees_what_scoring_saw_and_no_command_asks_the_dns(site, tmp_path):
    site.dns.add("77.100.51.198.bl.example", "A", "127.0.0.2")
    way = hop("198.51.100.77")
    copies = [site.send(way + signed(written("a@shop.example", n), "shop.example")) for n in (6, 7)]
    with site.pipeline() as pipeline:
        eventually(lambda: pipeline.explain(copies[1]).facts.listings)
        site.dns.asked.clear()
        pipeline.trainer.add_labels([LabelledMessage(copies[0], Label.SPAM)])
        clues = {clue.text: clue.spam for clue in pipeline.explain(copies[1]).clues}
        assert clues["the client is listed in bl.example"] == 1
        assert clues["authenticated as shop.example"] == 1
        assert pipeline.check(copies[0]).tagged  # the same message, without those facts
    (tmp_path / "copy.eml").write_bytes(copies[1])
    command = [sys.executable, "-m", "spamd", "--config", site.daemon.config]
    shown = subprocess.check_output([*command, "explain", tmp_path / "copy.eml"], text=True)
    assert "came from 198.51.100.77" in shown and "proven: spf=none" in shown
    subprocess.run([*command, "train", "--ham", "-"], input=hop() + written(), check=True)
    assert not site.dns.asked
