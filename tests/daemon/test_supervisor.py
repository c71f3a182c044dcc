import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from testkit.daemon import Daemon, runs
from testkit.letters import ham, result, spam, unmarked
from testkit.talk import Talk, send
from testkit.waiting import eventually, free_port


def verdict(daemon, hop, message):
    assert send(daemon.port, message).startswith(b"250")
    return result(hop.messages[-1].data)["verdict"]


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_killed_children_are_replaced_and_a_waiting_connection_is_served(tmp_path, hop):
    with Daemon(tmp_path, hop.url, starter=False) as daemon:
        [worker], [writer] = daemon.pids("worker"), daemon.pids("writer")
        os.kill(worker, signal.SIGSTOP)
        with socket.create_connection(("127.0.0.1", daemon.port), 30) as waiting:
            os.kill(worker, signal.SIGKILL)
            os.kill(writer, signal.SIGKILL)
            assert waiting.recv(3) == b"220"
        eventually(lambda: set(daemon.pids("writer")) - {writer})
        assert verdict(daemon, hop, spam()) == "unscored"
        daemon.train(map(ham, range(1, 100)), map(spam, range(1, 100)))
        assert verdict(daemon, hop, spam()) == "spam"


def test_children_end_with_the_supervisor(tmp_path, hop):
    with Daemon(tmp_path, hop.url, workers=2) as daemon:
        children = daemon.pids()
        assert len(children) == 3
        daemon.process.kill()
        eventually(lambda: not any(map(runs, children)))


def test_sigterm_finishes_mail_in_flight_and_its_history(tmp_path, hop):
    with (
        Daemon(tmp_path, hop.url) as daemon,
        Talk(daemon.port) as busy,
        Talk(daemon.port) as idle,
    ):
        busy.begin()
        daemon.process.terminate()
        assert idle.hear().startswith(b"421")
        assert refuses_connections(daemon.port)
        assert busy.end(ham()).startswith(b"250")
        assert busy.send(ham()).startswith(b"421")
        assert daemon.process.wait(30) == 0
    assert not daemon.pids()
    [arrived] = hop.messages
    with Pipeline(load_settings(daemon.config)) as pipeline:
        assert pipeline.queries.recall(result(arrived.data)["id"])


def test_reload_applies_good_settings_and_keeps_the_old_for_bad(trained, hop):
    with trained(hop.url) as daemon, Talk(daemon.port) as in_flight:
        in_flight.begin()
        daemon.reload(pass_through=True)
        assert verdict(daemon, hop, spam()) == "unscored"
        assert in_flight.end(spam()).startswith(b"250")

        daemon.configure(pass_through="perhaps")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old settings stay.*pass_through")
        taken = {"address": f"127.0.0.1:{hop.port}", "next_hop": "maildir:Maildir"}
        daemon.configure(pass_through=False, listeners=[taken])
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old settings stay: cannot listen")
        assert verdict(daemon, hop, spam()) == "unscored"

        old_port, daemon.port = daemon.port, free_port()
        moved = {"address": f"127.0.0.1:{daemon.port}", "next_hop": hop.url}
        daemon.reload(listeners=[moved], workers=2)
        assert verdict(daemon, hop, spam()) == "spam"
        eventually(lambda: refuses_connections(old_port) and len(daemon.pids("worker")) == 2)

        daemon.reload(database="other.db", starter=False)
        assert verdict(daemon, hop, spam()) == "unscored"
        assert (daemon.folder / "other.db").exists()


def test_reloads_under_load_drop_nothing(tmp_path, hop):
    sent = []

    def keep_sending(numbers):
        for number in numbers:
            assert send(daemon.port, ham(number)).startswith(b"250")
            sent.append(ham(number))
            if finished:
                return

    finished = False
    with Daemon(tmp_path, hop.url, workers=2) as daemon, ThreadPoolExecutor() as pool:
        senders = [pool.submit(keep_sending, range(start, 10**5, 3)) for start in range(3)]
        for days in range(1, 6):
            daemon.reload(retention={"history_days": 90 + days // 2})
        finished = True
        for sender in senders:
            sender.result()
    assert sent
    assert sorted(unmarked(each.data) for each in hop.messages) == sorted(sent)
    with Pipeline(load_settings(daemon.config)) as pipeline:
        recorded = [entry.delivery.id for entry in pipeline.queries.history(Query())]
    assert sorted(recorded) == sorted(result(each.data)["id"] for each in hop.messages)


def test_the_writer_restarts_only_for_settings_that_it_reads(tmp_path, hop):
    with Daemon(tmp_path, hop.url) as daemon:
        writer = daemon.pids("writer")
        daemon.reload(costs={"tagged_ham": 20}, senders={"deny": ["pest.example"]})
        assert daemon.pids("writer") == writer
        daemon.reload(retention={"history_days": 30})
        assert daemon.pids("writer") != writer


def test_mail_flows_unscored_past_a_damaged_database(tmp_path, hop):
    (tmp_path / "mail.db").write_bytes(b"not a database" * 1000)
    with Daemon(tmp_path, hop.url) as daemon:
        assert verdict(daemon, hop, spam()) == "unscored"
        assert "the writer cannot run" in daemon.log
        assert (tmp_path / "mail.db").read_bytes() == b"not a database" * 1000
        assert daemon.log.count("the writer cannot run") < 8


def test_a_message_that_outlasts_the_deadline_is_delivered_on_the_same_connection(trained, hop):
    daemon = trained(hop.url)
    (daemon.folder / "sitecustomize.py").write_text(
        "from spamd import pipeline\n"
        "read, pipeline._DEADLINE_SECONDS = pipeline.start_reading, 0.5\n"
        "slow = lambda text: b'X-Slow' in text and any(False for _ in range(10**8))\n"
        "pipeline.start_reading = lambda text: slow(text) or read(text)\n"
    )
    daemon.environment["PYTHONPATH"] = str(daemon.folder)
    with daemon, Talk(daemon.port) as talk:
        assert talk.send(b"X-Slow: yes\r\n" + spam()).startswith(b"250")
        assert talk.send(spam()).startswith(b"250")
    assert result(hop.messages[0].data)["reason"] == "deadline"
    assert result(hop.messages[1].data)["verdict"] == "spam"


def test_a_port_in_use_is_a_plain_error(tmp_path, hop):
    daemon = Daemon(tmp_path, "maildir:Maildir", {"address": f"127.0.0.1:{hop.port}"})
    daemon.launch()
    assert daemon.process.wait(30) == os.EX_CONFIG
    assert f"cannot listen on 127.0.0.1:{hop.port}" in daemon.log
    assert "Traceback" not in daemon.log


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_systemd_is_told(tmp_path, hop, stop):
    daemon = Daemon(tmp_path, hop.url)
    daemon.environment["NOTIFY_SOCKET"] = path = str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(30)
        with daemon:
            assert systemd.recv(99) == b"READY=1"
            daemon.reload()
            assert systemd.recv(99).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
            assert systemd.recv(99) == b"READY=1"
            daemon.process.send_signal(stop)
            assert systemd.recv(99) == b"STOPPING=1"
            assert daemon.process.wait(30) == 0
