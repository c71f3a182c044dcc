"""Faults that the daemon must outlast, or at least admit to."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.delivery.partial_delivery import PartialDeliveries
from spamd.delivery.replies import Reply
from spamd.errors import StoreError
from spamd.model.labels import Label
from spamd.model.learner import Learner
from spamd.pipeline import Pipeline
from spamd.training.maintenance import files_of
from spamd.training.writer import Writer
from spamd.types import Envelope, LabelledMessage
from testkit.browser import Client
from testkit.daemon import Daemon
from testkit.faults.checks import check_sums
from testkit.letters import ham, spam
from testkit.next_hop import NextHop
from testkit.scams import of_kind
from testkit.talk import Talk, send
from testkit.waiting import eventually, free_port


@pytest.fixture
def hop():
    with NextHop() as hop:
        yield hop


@pytest.fixture
def daemon(tmp_path, hop):
    daemon = Daemon(tmp_path, hop.url, web={"address": f"127.0.0.1:{free_port()}"})
    daemon.train(map(ham, range(30)), map(spam, range(30)))
    return daemon


def health(daemon):
    return Client(f"http://{daemon.settings['web']['address']}").get("/health")


def is_tagged(daemon, hop, message):
    assert send(daemon.port, message).startswith(b"250")
    return b"X-Spam-Flag: YES" in hop.messages[-1].data


def report(daemon, message):
    (path := daemon.folder / "report.eml").write_bytes(message)
    return run(["--config", str(daemon.config), "train", "--spam", str(path)])


def before_start(daemon, code):
    (daemon.folder / "sitecustomize.py").write_text(code)
    daemon.environment |= {"PYTHONPATH": str(daemon.folder), "OPENBLAS_NUM_THREADS": "1"}


def test_mail_flows_while_nobody_reads_the_log(daemon, hop):
    def answers():
        with suppress(OSError):
            return send(daemon.port, ham(0))

    command = [*daemon.program, "--config", daemon.config, "serve"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, pipesize=4096) as process:
        try:
            eventually(answers)
            assert all(send(daemon.port, ham(n)).startswith(b"250") for n in range(100))
            lines = (line for line in process.stderr if b"outcome=delivered" in line)
            assert all(next(lines) for _ in range(40))  # more than the pipe held
        finally:
            process.terminate()
    assert len(hop.messages) == 101


def test_notes_of_partial_delivery_need_no_disk(tmp_path):
    notes = PartialDeliveries(tmp_path / "missing" / "folder")
    answers = [("a@x", Reply(250, (b"ok",))), ("b@x", Reply(552, (b"full",)))]
    if not (child := os.fork()):  # as another worker
        notes.note("s@x", answers, ham(1))
        os._exit(0)
    os.waitpid(child, 0)
    assert notes.served("s@x", ["a@x", "b@x"], ham(1)) == {"a@x"}
    assert not notes.served("s@x", ["a@x"], ham(2))
    assert [notes.put_off("s@x", "b@x") for _ in range(2)] == [True, False]
    notes.settle("s@x", {"a@x"}, ham(1))
    assert not notes.served("s@x", ["a@x"], ham(1))


def test_a_full_temporary_folder_defers_a_large_message(tmp_path, hop):
    users = {"opt_out": ["b@example.org"]}
    daemon = Daemon(tmp_path, hop.url, {"protocol": "lmtp"}, users=users)
    before_start(
        daemon, "import tempfile\ntempfile.TemporaryFile = lambda: open('/dev/full', 'r+b')"
    )
    with daemon, Talk(daemon.port) as talk:
        for line in (
            b"LHLO x",
            b"MAIL FROM:<>",
            b"RCPT TO:<a@example.org>",
            b"RCPT TO:<b@example.org>",
            b"DATA",
        ):
            talk.say(line)
        assert talk.say(ham(1) + (b"x" * 998 + b"\r\n") * 10_000 + b".").startswith(b"451")
        daemon.wait_for_log("outcome=deferred.*No space left")
    assert not hop.messages


@pytest.mark.parametrize("harm", ["deleted", "zeroed", "zeroed in part before the start"])
def test_the_model_file_is_made_again(daemon, hop, harm):
    path = daemon.folder / "mail.db.mirror"

    def zero(start):
        with path.open("r+b") as file:
            file.seek(start)
            file.write(bytes(path.stat().st_size - start))

    if "start" in harm:
        zero(8192)
    with daemon:
        assert is_tagged(daemon, hop, spam(100))
        if harm == "deleted":
            path.unlink()
        elif harm == "zeroed":
            zero(4096)
        eventually(lambda: path.exists() and any(path.read_bytes()[8192:]))
        assert report(daemon, ham(100)) == 0 and is_tagged(daemon, hop, ham(100))


@pytest.mark.parametrize(("start", "ahead"), [(4096, True), (4096, False), (8192, False)])
def test_a_damaged_model_file_is_neither_learned_on_nor_saved(daemon, start, ahead):
    settings, scam = load_settings(daemon.config), of_kind("scam", "anna@example.org")[0]
    files = files_of(settings)

    def learn(message):
        writer.add_labels([pipeline.trainer.pack_label(LabelledMessage(message, Label.SPAM))])
        while writer.train():
            pass

    with (
        Pipeline(settings, daemon=True) as pipeline,
        closing(Writer.claim(files, settings.retention)) as writer,
    ):
        assert pipeline.decide(Envelope(), scam).decision.tagged
        if ahead:
            learn(spam(100))
        with files.model_file.open("r+b") as file:
            file.seek(start)
            file.write(bytes(files.model_file.stat().st_size - start))
        assert pipeline.decide(Envelope(), scam).decision.tagged
        writer.save()
        learn(spam(101))
        assert pipeline.trainer.model().learned == (30, 31 + ahead)
    assert list(check_sums(settings.database)) == []


def test_a_model_file_that_is_wiped_during_a_lesson_is_made_again(daemon, monkeypatch):
    settings, hold = load_settings(daemon.config), Learner.hold

    def wipe_first(learner, *arguments):
        monkeypatch.setattr(Learner, "hold", hold)
        learner.model.buffer[:] = 0
        hold(learner, *arguments)

    monkeypatch.setattr(Learner, "hold", wipe_first)
    assert report(daemon, ham(1)) == 0
    with Pipeline(settings) as pipeline:
        assert pipeline.trainer.model().learned == (29, 31)
    assert list(check_sums(settings.database)) == []


def test_no_correction_is_acknowledged_while_the_database_is_away(daemon, hop):
    database, away = daemon.folder / "mail.db", daemon.folder / "away.db"
    with daemon:
        database.rename(away)
        assert report(daemon, ham(100)) != 0
        eventually(lambda: "database has gone" in health(daemon)[1])
        away.rename(database)
        assert report(daemon, ham(100)) == 0 and is_tagged(daemon, hop, ham(100))


def test_a_stopped_writer_is_noticed_and_replaced(daemon):
    code = "from spamd.daemon import metrics, watchdog\n"
    before_start(daemon, code + "metrics.SILENT_SECONDS, watchdog.STUCK_SECONDS = 1.5, 4")
    with daemon:
        eventually(lambda: health(daemon)[0] == 200)
        os.kill(*daemon.pids("writer"), signal.SIGSTOP)
        eventually(lambda: "writer is not running" in health(daemon)[1])
        assert report(daemon, ham(100)) == 75
        eventually(lambda: health(daemon)[0] == 200)
        assert report(daemon, ham(100)) == 0


def test_starting_on_a_full_disk_keeps_the_model_file(daemon, monkeypatch):
    settings = load_settings(daemon.config)
    monkeypatch.setattr(
        "spamd.training.writer.open_to_write", lambda _: Path("/dev/full").write_text("x")
    )
    with pytest.raises(StoreError, match="No space"):
        Writer.claim(files_of(settings), settings.retention)
    assert files_of(settings).model_file.exists()


@pytest.mark.parametrize(("block", "refused"), [(1024, True), (1 << 16, False)])
def test_no_index_with_holes_is_mapped_on_a_full_disk(daemon, monkeypatch, block, refused):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_frsize=block, f_bavail=0))
    expected = pytest.raises(StoreError, match="No space") if refused else nullcontext()
    with expected, Pipeline(load_settings(daemon.config)) as pipeline:
        assert pipeline.trainer.model().learned == (30, 30)


@pytest.mark.parametrize("in_daemon", [True, False])
def test_the_starter_scores_while_labels_are_learned_again(daemon, in_daemon):
    settings = load_settings(daemon.config)
    with files_of(settings).model_file.open("r+b") as file:
        file.write(b"older")
    lock = files_of(settings).take_lock()
    with Pipeline(settings, daemon=in_daemon) as pipeline:
        result = pipeline.decide(Envelope(), of_kind("scam", "anna@example.org")[0])
        assert result.decision.tagged and "seal" not in str(pipeline.marks(result).fields)
    os.close(lock)


def test_idle_connections_do_not_shut_out_the_health_check(daemon):
    host, port = daemon.settings["web"]["address"].split(":")
    with daemon, ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(socket.create_connection((host, port)))
        with socket.create_connection((host, port), 10) as asking:
            asking.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            assert asking.recv(99).startswith(b"HTTP/1.0 ")


def test_an_address_that_is_not_up_yet_stops_no_other(daemon, hop):
    later = daemon.listener | {"address": "192.0.2.1:10025", "allowed_clients": ["127.0.0.1"]}
    daemon.configure(listeners=[daemon.listener, later])
    with daemon:
        assert "192.0.2.1:10025 is not an address of this host" in daemon.log
        assert not is_tagged(daemon, hop, ham(100))


def test_an_old_sqlite_is_named(daemon, monkeypatch, capsys):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    assert report(daemon, ham(100)) != 0 and "needs 3.37" in capsys.readouterr().err
