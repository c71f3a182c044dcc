"""`pyspamd serve`: holds the listening sockets, and keeps workers, writer and page running.

Signals only set flags. Each turn of the loop compares what runs with what the settings ask for, so
a death, a reload and a stop may overlap in any order.
"""

import gc
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from spamd.compiled import build_trouble
from spamd.config import Settings
from spamd.config.endpoints import Maildir, parse_address, parse_next_hop
from spamd.daemon.children import SIGNALS, BackOff, Body, Child, Lifeline
from spamd.daemon.log import log, start_logging
from spamd.daemon.metrics import ROLES, WRITER_ROW, SharedCounters
from spamd.daemon.sockets import Sockets
from spamd.daemon.watchdog import Heartbeat, Watchdog, notify
from spamd.daemon.worker import run_worker
from spamd.daemon.writer import run_writer
from spamd.delivery.maildir_hop import create_maildir
from spamd.errors import PyspamdError
from spamd.pipeline import Pipeline

WRITER_WAIT_SECONDS = 10.0  # how long mail waits for a starting writer before it goes unscored
RELOAD_SECONDS = 900.0  # for the old workers' mail in flight; nobody is waiting for them
WRITER_STOP_SECONDS = 20.0
WEB_STOP_SECONDS = 10.0

RunWeb = Callable[[Settings, socket.socket, SharedCounters, Callable[[], None]], None]


def serve(load: Callable[[], Settings], run_web: RunWeb) -> None:
    """Run the daemon until SIGTERM or SIGINT. `load` is called again on SIGHUP."""
    start_logging()
    if trouble := build_trouble():
        log.warning("%s %s", *trouble)
    with suppress(ValueError, OSError):  # each message in flight takes two descriptors
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    Supervisor(load, run_web).run()


class Supervisor:
    def __init__(self, load: Callable[[], Settings], run_web: RunWeb) -> None:
        self._load = load
        self._run_web = run_web
        self._settings = load()
        self._counters = SharedCounters()
        self._heartbeats: dict[Child, Heartbeat] = {}
        self._row = 0  # of the shared counters, for the child that is being started
        self._watchdog = Watchdog()
        self._sockets = Sockets()
        self._lifeline = Lifeline()
        self._children: list[Child] = []
        self._back_off = {role: BackOff() for role in ROLES}
        self._signals: set[int] = set()
        self._hold_workers_until = time.monotonic() + WRITER_WAIT_SECONDS
        self._announced = False

    def run(self) -> None:
        self._alarm, bell = socket.socketpair()
        bell.setblocking(False)
        signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
        for number in SIGNALS:
            signal.signal(number, lambda number, _: self._signals.add(number))
        self._adopt(self._settings)
        with Pipeline(self._settings, daemon=True) as pipeline:
            pipeline.sender_checks.warm_up()  # once, in pages that the workers share
        gc.freeze()  # the collector then leaves the pages that the children share untouched
        try:
            while not self._signals & {signal.SIGTERM, signal.SIGINT}:
                if signal.SIGHUP in self._signals:
                    self._signals.discard(signal.SIGHUP)
                    self._reload()
                self._start_missing()
                self._watch()
        finally:
            self._stop()
            signal.set_wakeup_fd(-1)

    def _adopt(self, settings: Settings) -> None:
        self._sockets.listen_on(settings.listeners + settings.web.listeners)
        self._settings = settings
        start_logging(settings.log_format)
        log.info("database: %s", settings.database)
        for listener in settings.listeners:
            log.info(
                "listening for %s on %s%s%s",
                listener.protocol.upper() if listener.next_hop else listener.protocol,
                listener.address,
                f", passing mail to {listener.next_hop}" if listener.next_hop else "",
                ", in shadow mode" if listener.shadow else "",
            )
            hop = listener.next_hop and parse_next_hop(listener.next_hop)
            if isinstance(hop, Maildir):
                try:
                    create_maildir(hop.path)
                except OSError as error:
                    log.error("mail is deferred until %s can be made: %s", hop.path, error.strerror)
        if settings.web.address:
            log.info("review page on %s/; `pyspamd link` signs you in", settings.web.base)
        if settings.pass_through:
            log.warning("pass_through is on: mail is delivered unscored")

    def _reload(self) -> None:
        notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        before = self._settings
        try:
            self._adopt(self._load())
        except Exception as error:  # whatever is wrong with the file, mail must go on
            known = isinstance(error, PyspamdError)
            log.error("not reloaded, the old settings stay: %s", error, exc_info=not known)
            notify("READY=1")
            return
        self._announced = False
        self._back_off = {role: BackOff() for role in self._back_off}
        for worker in self._running("worker"):
            worker.stop(RELOAD_SECONDS)
        for web in self._running("web"):
            web.stop(WEB_STOP_SECONDS)
        if _writers_part(before) != _writers_part(self._settings):
            self._hold_workers_until = time.monotonic() + WRITER_WAIT_SECONDS
            for writer in self._running("writer"):
                writer.stop(WRITER_STOP_SECONDS)

    def _start_missing(self) -> None:
        if not self._running("writer"):
            self._start("writer", self._be_writer)
        if time.monotonic() < self._hold_workers_until:
            return
        workers = [each for each in self._running("worker") if not each.stopping]
        for _ in range(self._settings.workers - len(workers)):
            self._start("worker", self._be_worker)
        if self._settings.web.address and not self._running("web"):
            self._start("web", self._be_web)
        if not self._announced and sum(each.ready for each in workers) == self._settings.workers:
            self._announced = True
            log.info("ready")
            notify("READY=1")

    def _be_worker(self, ready: Callable[[], None]) -> None:
        for listener in self._settings.web.listeners:
            self._sockets[parse_address(listener.address)].close()
        self._counters.count_in(self._row)
        run_worker(self._settings, self._sockets, ready)

    def _be_web(self, ready: Callable[[], None]) -> None:
        own = self._sockets.pop(parse_address(self._settings.web.address))
        for sock in self._sockets.values():
            sock.close()
        self._run_web(self._settings, own, self._counters, ready)

    def _be_writer(self, ready: Callable[[], None]) -> None:
        for sock in self._sockets.values():
            sock.close()
        threading.Thread(target=self._counters.keep_writers_heartbeat, daemon=True).start()
        run_writer(self._settings, ready)

    def _start(self, role: str, body: Body) -> None:
        back_off = self._back_off[role]
        if time.monotonic() < back_off.until:
            return
        try:
            self._row = self._counters.free_row(
                {heartbeat.row for heartbeat in self._heartbeats.values()}
            )
            child = Child(role, body, self._lifeline)
        except OSError as error:
            log.error("cannot start a %s: %s", role, error)
            back_off.until = time.monotonic() + 1
        else:
            self._children.append(child)
            if role != "web":
                row = self._row if role == "worker" else WRITER_ROW
                self._heartbeats[child] = Heartbeat(self._counters, row)
            log.info("%s %d started", role, child.process.pid)

    def _watch(self) -> None:
        """Sleep until a signal, a child's news or death, or a deadline; then take stock."""
        now = time.monotonic()
        deadlines = [
            self._watchdog.reassure(),
            self._hold_workers_until,
            *(each.until for each in self._back_off.values()),
            *(child.kill_at for child in self._children),
        ]
        # The second at most covers a deadline that passed since the caller looked.
        seconds = min([1.0, *(deadline - now for deadline in deadlines if deadline > now)])
        sentinels = [child.process.sentinel for child in self._children]
        news = [child.news for child in self._children if child.news]
        woken = wait([self._alarm, *sentinels, *news], seconds)
        if self._alarm in woken:
            self._alarm.recv(4096)
        for child in list(self._children):
            child.read_news()
            if child.process.sentinel in woken:
                self._bury(child)
            elif time.monotonic() >= child.kill_at:
                log.warning("%s %d took too long to stop", child.role, child.process.pid)
                child.process.kill()
            elif child in self._heartbeats and self._heartbeats[child].has_stopped():
                log.error("%s %d is stuck", child.role, child.process.pid)
                child.process.kill()
            elif child.role == "writer" and child.ready and not child.stopping:
                self._hold_workers_until = 0.0
        self._counters.note_writer(any(writer.ready for writer in self._running("writer")))

    def _bury(self, child: Child) -> None:
        child.process.join()
        self._children.remove(child)
        if heartbeat := self._heartbeats.pop(child, None):
            self._counters.clear_heartbeat(heartbeat.row)
        if not child.stopping:
            self._counters.note_death(child.role)
            log.error("%s %d %s", child.role, child.process.pid, child.fate())
            self._back_off[child.role].note_death(child)
            if child.role == "writer" and self._hold_workers_until:
                log.warning("mail flows without the writer, unscored if the model cannot be read")
                self._hold_workers_until = 0.0
        child.process.close()

    def _stop(self) -> None:
        log.info("stopping")
        notify("STOPPING=1")
        self._sockets.listen_on(())
        for worker in self._running("worker"):
            worker.stop()
        for web in self._running("web"):
            web.stop(WEB_STOP_SECONDS)
        while self._running("worker") or self._running("web"):
            self._watch()
        # Last, so that it takes the history of the mail that was in flight.
        for writer in self._running("writer"):
            writer.stop(WRITER_STOP_SECONDS)
        while self._children:
            self._watch()
        log.info("stopped")

    def _running(self, role: str) -> list[Child]:
        return [child for child in self._children if child.role == role]


def _writers_part(settings: Settings) -> tuple[object, ...]:
    """The settings that the writer reads, and so must restart for."""
    return settings.database, settings.server, settings.retention, settings.log_format
