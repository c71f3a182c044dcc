"""Three daemons on one PostgreSQL, through its crash and their own restart."""

import smtplib
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from msgspec import msgpack

from spamd.config import load_settings
from spamd.errors import TryLaterError
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.store.backup import back_up, restore
from spamd.store.files import DatabaseFiles
from spamd.store.queries.search import Query
from spamd.types import LabelledMessage
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam
from testkit.post import founding
from testkit.postgres import PASSWORD
from testkit.sites import Host
from testkit.waiting import eventually, free_port


class HostDaemon(Daemon):
    def __init__(self, folder, url):
        folder.mkdir()
        self.web = {"address": f"127.0.0.1:{free_port()}"} if folder.name == "a" else {}
        super().__init__(folder, f"maildir:{folder}/Maildir", database=url, web=self.web)

    def page(self, path):
        with closing(HTTPConnection(self.web["address"])) as client:
            client.request("GET", path)
            answer = client.getresponse()
            return answer.status, answer.read().decode()

    @property
    def pipeline(self):
        return Pipeline(load_settings(self.config))

    def send(self, message):
        """Our header on the copy that was delivered."""
        with smtplib.SMTP("127.0.0.1", self.port) as client:
            client.sendmail("sender@example.net", ["ann@example.org"], message)
        [path] = self.folder.glob("Maildir/new/*")
        delivered = path.read_bytes()
        path.unlink()
        return result(delivered.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))

    def comes_to_call(self, message, verdict):
        eventually(
            lambda: self.pipeline.check(message).verdict == verdict, explain=lambda: self.log
        )
        assert self.send(message)["verdict"] == verdict


@pytest.fixture
def daemons(url, tmp_path):
    with ExitStack() as running:
        yield [running.enter_context(HostDaemon(tmp_path / name, url)) for name in "abc"]


def test_three_daemons_through_a_restart_of_the_database(daemons, postgres, url, tmp_path):
    a, b, c = daemons
    a.pipeline.trainer.add_labels(founding())
    for host in daemons:
        host.comes_to_call(spam(100), "spam")
    back_up(DatabaseFiles.of(load_settings(b.config)), tmp_path / "backup")

    missed = a.send(ham(100))
    assert missed["verdict"] == "ham"
    b.pipeline.trainer.add_labels(
        [LabelledMessage(eventually(lambda: b.pipeline.queries.recall(missed["id"])), Label.SPAM)]
    )
    for host in daemons:
        host.comes_to_call(ham(100), "spam")

    with postgres.down("immediate"):
        meanwhile = [host.send(spam(200 + number)) for number, host in enumerate(daemons)]
        assert {one["verdict"] for one in meanwhile} == {"spam"}
        with pytest.raises(TryLaterError, match="postgresql://pyspamd@"):
            c.pipeline.trainer.add_labels([LabelledMessage(ham(100), Label.HAM)])
        for host in daemons:
            host.wait_for_log("history is held back")
        eventually(lambda: "PostgreSQL" in a.page("/health")[1])
        assert a.page("/health")[0] == 200  # or a balancer would drop every host
        assert "pyspamd_database_up 0" in a.page("/metrics")[1]
        assert c.stop() == 0
        (moves := Path(f"{load_settings(c.config).database}.moves")).mkdir()
        (moves / "1.move").write_bytes(msgpack.encode((spam(400), Label.SPAM, b"bob")))
        c.start()
        c.wait_for_log("moved messages are not learned yet")
        assert c.send(ham(100))["verdict"] == "spam"
        assert c.pipeline.status().server_trouble and c.pipeline.status().unsent

    c.pipeline.trainer.add_labels([LabelledMessage(ham(100), Label.HAM)])
    for host in daemons:
        host.comes_to_call(ham(100), "ham")
        for one in meanwhile:
            assert len(eventually(lambda: host.pipeline.queries.history(Query(id=one["id"])))) == 1  # noqa: B023
        assert not host.pipeline.status().server_trouble
        assert PASSWORD not in host.log and "Traceback" not in host.log

    eventually(lambda: a.pipeline.explain(spam(400), "bob").label == Label.SPAM)
    assert "pyspamd_database_up 1" in a.page("/metrics")[1]

    a.pipeline.trainer.add_labels([LabelledMessage(ham(300), Label.SPAM)])
    restore(Host(tmp_path / "spare", url).files, tmp_path / "backup", lambda: None)
    for host in daemons:
        eventually(lambda: host.pipeline.status().spam == host.pipeline.status().ham == 30)  # noqa: B023
        host.comes_to_call(ham(300), "ham")
