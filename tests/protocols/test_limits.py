"""Limits and our own trouble, with the listener in this process so that they can be shortened."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack

import pytest
import uvloop

from spamd.config import Listener, Settings
from spamd.delivery import client
from spamd.pipeline import Pipeline
from spamd.protocols import admission
from spamd.protocols.smtp import connection, incoming, transaction
from testkit.letters import ham
from testkit.talk import RECIPIENT, SENDER, Talk, send
from testkit.waiting import eventually


@pytest.fixture
def port(hop, tmp_path):
    listener = Listener(next_hop=hop.url)
    settings = Settings(database=tmp_path / "mail.db", pass_through=True)
    shared = (
        transaction.Relay(listener, Pipeline(settings)),
        admission.Admission(listener),
    )
    sock = socket.create_server(("127.0.0.1", 0))
    done = threading.Event()

    async def serve():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: connection.SmtpConnection(*shared), sock=sock)
        await asyncio.to_thread(done.wait)
        server.close()
        shared[0].hop.close()

    thread = threading.Thread(target=lambda: uvloop.run(serve()))
    number = sock.getsockname()[1]
    thread.start()
    yield number
    done.set()
    thread.join()


def test_only_silence_counts_as_idle(port, hop, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.5)
    hop.script[b". "] = lambda: time.sleep(0.7)
    with Talk(port) as talk:
        talk.begin()
        for _ in range(7):
            talk.sock.sendall(b"X-Slow: yes\r\n")
            time.sleep(0.1)
        assert talk.end(ham()).startswith(b"250")
        assert talk.hear().startswith(b"421 4.4.2")
        assert talk.hear() == b""


def test_a_slow_client_does_not_hold_the_next_hop(port, hop, monkeypatch):
    monkeypatch.setattr(transaction, "HOLD_SECONDS", 0.1)
    commands = [b"MAIL " + SENDER, b"RCPT " + RECIPIENT, b"RCPT TO:<desk@example.org>"]
    with Talk(port) as talk:
        for command in commands:
            assert talk.say(command).startswith(b"250")
            eventually(lambda: hop.commands[-1] == b"QUIT")
        talk.say(b"DATA")
        hop.script[b". "] = lambda: time.sleep(0.3)  # waiting for the next hop is another matter
        assert talk.end(ham()).startswith(b"250")
    [arrived] = hop.messages
    assert [arrived.mail, *arrived.rcpts] == commands
    assert arrived.data.endswith(ham())


def test_a_next_hop_that_has_gone_while_the_client_was_slow_defers(port, hop, monkeypatch):
    monkeypatch.setattr(transaction, "HOLD_SECONDS", 0.1)
    with Talk(port) as talk:
        talk.begin()
        eventually(lambda: hop.commands[-1] == b"QUIT")
        hop.stop()
        assert talk.end(ham()).startswith(b"451")


def test_clients_that_only_say_hello_cost_the_next_hop_one_connection(port, hop):
    hop.script[b"EHLO"] = lambda: time.sleep(0.2)
    with ExitStack() as stack:
        talks = [stack.enter_context(Talk(port, hello=False)) for _ in range(20)]
        for talk in talks:
            talk.sock.sendall(b"EHLO client.example\r\n")
        talks.pop(0).close()
        assert all(b"DSN" in talk.hear() for talk in talks)
    assert hop.connections == 1


def test_a_silent_next_hop_defers(port, hop, monkeypatch):
    monkeypatch.setattr(client, "COMMAND_SECONDS", 0.2)
    hop.script[b"RCPT"] = lambda: time.sleep(1)
    assert send(port, ham()).startswith(b"451")


def test_recipients_past_the_limit_are_put_off(port, monkeypatch):
    monkeypatch.setattr(transaction, "RECIPIENT_LIMIT", 2)
    with Talk(port) as talk:
        talk.say(b"MAIL " + SENDER)
        assert [talk.say(b"RCPT " + RECIPIENT)[:3] for _ in range(3)] == [b"250", b"250", b"452"]


def test_connections_past_the_limit_are_put_off(port, monkeypatch):
    monkeypatch.setattr(admission, "CONNECTION_LIMIT", 1)
    with Talk(port) as first, Talk(port, hello=False) as second:
        assert second.greeting.startswith(b"421")
        assert first.send(ham()).startswith(b"250")


def test_a_fault_of_ours_defers_and_the_session_goes_on(port, hop, monkeypatch):
    with Talk(port) as talk:
        with monkeypatch.context() as patch:
            patch.setattr(Pipeline, "marks", lambda *_: 1 / 0)
            assert talk.send(ham()).startswith(b"451 4.3.0")
        assert talk.send(ham()).startswith(b"250")
    assert len(hop.messages) == 1


def test_after_a_fault_in_mid_message_the_rest_is_not_read_as_commands(port, hop, monkeypatch):
    monkeypatch.setattr(incoming, "READ_LIMIT", 10)
    monkeypatch.setattr(Pipeline, "marks", lambda *_: 1 / 0)
    with Talk(port) as talk:
        talk.begin()
        assert talk.say(ham()).startswith(b"451 4.3.0")
        assert talk.hear() == b""
    assert not hop.messages
