import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from spamd.config import load_settings
from spamd.doctor.attachments import check_attachments
from spamd.pipeline import Pipeline
from testkit import files
from testkit.clamd import NAME, VIRUS, Clamd
from testkit.daemon import Daemon
from testkit.files import carrying, zipped
from testkit.next_hop import NextHop
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(not shutil.which("clamd"), reason="needs clamav-daemon")
INFECTED = carrying(("a.zip", zipped({"a.bin": VIRUS})))


class Site(Daemon):
    def send(self, message, recipient=b"anna"):
        with Talk(self.port) as talk:
            assert (
                talk.send(message, b"FROM:<a@example.net>", [b"TO:<%s@example.org>" % recipient])[
                    :3
                ]
                == b"250"
            )

    def page(self, path):
        return urlopen(f"http://{self.settings['web']['address']}{path}").read().decode()


@pytest.fixture
def rig(tmp_path, tmp_path_factory):
    web, users = {"address": f"127.0.0.1:{free_port()}"}, {"opt_out": ["carol@example.org"]}
    with Clamd(tmp_path_factory.mktemp("clamd")) as clamd, NextHop() as hop:
        settings = {"clamd": clamd.address, "attachments": {"scan_seconds": 2}}
        with Site(tmp_path, hop.url, web=web, users=users, **settings) as site:
            yield site, hop, clamd


def test_a_virus_is_tagged_with_its_name(rig):
    site, hop, _ = rig
    site.send(INFECTED)
    site.send(carrying(("a.pdf", files.pdf("Minutes"))))
    infected, clean = (one.data for one in hop.messages)
    assert b"X-Spam-Flag: YES" in infected and b"X-Pyspamd-Reason: virus" in infected
    assert b"X-Pyspamd-Virus-Scan: clean" in clean and b"X-Spam-Flag" not in clean
    site.wait_for_log(f"reason=virus matched={NAME}")
    settings = load_settings(site.config)
    assert Pipeline(settings).check(INFECTED).matched == NAME
    assert {one.level for one in check_attachments(settings)} == {"ok"}


def test_mail_goes_on_while_the_scanner_is_slow_or_down(rig):
    site, hop, clamd = rig
    clamd.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(site.send, INFECTED)
        site.send(INFECTED, b"carol")
        assert not waiting.done()
    assert b"X-Pyspamd-Virus-Scan: unscanned" in hop.messages[-1].data
    clamd.__exit__()
    site.send(INFECTED)
    eventually(lambda: 'pyspamd_virus_scans_total{result="unscanned"} 2' in site.page("/metrics"))
    assert "virus scanner" in site.page("/health")
    assert list(check_attachments(load_settings(site.config)))[-1].level == "problem"
    clamd.__enter__()
    site.send(INFECTED)
    eventually(lambda: not json.loads(site.page("/health"))["notes"])
