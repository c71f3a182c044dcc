"""Measure the review page, or take its picture.

    python -m bench.speed.web pages INDEX [--rows N]    each page on a long history; mail meanwhile
    python -m bench.speed.web writing INDEX             what the indexes cost the writer
    python -m bench.speed.web campaigns INDEX...        how pure the groups are
    python -m bench.speed.web queue INDEX...            the queue's labels against random ones
    python -m bench.speed.web picture FILE.png          the review queue, on the sample mail

For `pages`, the corpus is delivered over and over within the last six days, so that every row
falls in every page's period. A quarter of the rows are one user's, and 200 users share the rest.
"""

import argparse
import mailbox
import multiprocessing
import random
import re
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from spamd.cli.commands.demo import SAMPLES
from spamd.config import Costs, Settings, load_settings
from spamd.evaluation.index import read_index
from spamd.evaluation.measures import one_minus_roca
from spamd.mail.read import read_message
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.database import open_to_write, transaction
from spamd.store.files import DatabaseFiles
from spamd.store.queries.search import Query
from spamd.store.records import Delivery, HistoryRecord, from_header, pack
from spamd.store.tables import history, search_index
from spamd.tokens.fingerprints import campaigns_of, sketch_of
from spamd.tokens.tokeniser import tokenise
from spamd.types import LabelledMessage, ParsedMessage
from spamd.web import review_queue
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer
from testkit.browser import DESKTOP, Client, chromium, field
from testkit.daemon import Daemon, peak_memory
from testkit.next_hop import NextHop
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

DAY = 86400
BUSY = "busy@example.org"
REPEATS = 15


def corpus(index, most):
    return [
        (label, ParsedMessage(*read_message(path.read_bytes())))
        for label, path in read_index(index)[:most]
    ]


@contextmanager
def site():
    web = {"address": f"127.0.0.1:{free_port()}", "admin_reads": ["all"]}
    with tempfile.TemporaryDirectory() as folder, NextHop() as hop:
        yield Daemon(folder, hop.url, web=web)


def signed_in(daemon, viewer):
    settings = load_settings(daemon.config)
    client = Client(settings.web.base)
    assert client.get(TokenSigner(settings).link(viewer))[0] == 200
    return client


def fill(daemon, mail, rows):
    """Straight into the tables. Only the latest 20,000 keep a text, and one in 50 has a label."""
    settings, chance, now = load_settings(daemon.config), random.Random(1), time.time()
    with Pipeline(settings) as pipeline:
        pipeline.trainer.add_labels(
            LabelledMessage(message, label) for label, message in mail[:600]
        )
        kinds = [
            (pipeline.check(message), message.excerpt, pack(message.excerpt)) for _, message in mail
        ]
    with closing(sqlite3.connect(settings.database)) as db, db:
        for row in range(rows):
            decision, excerpt, packed = kinds[row % len(kinds)]
            number, moment = 10_000 + row, now - 5.9 * DAY * (1 - row / rows)
            user = BUSY if row % 4 == 0 else f"user{chance.randrange(200)}@example.org"
            sender = re.search(r"[\w.+-]+@[\w.-]+|$", excerpt.header("from"))[0]
            db.execute(
                "INSERT INTO messages (id, identity, seen, excerpt) VALUES (?, ?, ?, ?)",
                (number, chance.randbytes(16), moment, packed if rows - row < 20_000 else None),
            )
            db.execute(
                "INSERT INTO deliveries (id, message, time, queue_id, client, sender, recipient,"
                " user, subject, verdict, log_odds, seconds, spared, rival, outcome)"
                " VALUES (?, ?, ?, ?, '192.0.2.7', ?, ?, ?, ?, ?, ?, ?, 0, '', 'delivered')",
                (
                    *(f"{row:012x}", number, moment, f"{chance.getrandbits(44):011X}"),
                    *(sender, user, user, excerpt.header("subject")[:200], decision.verdict.value),
                    *(decision.log_odds, chance.uniform(0.002, 0.02)),
                ),
            )
            if row % 50 == 0 and rows - row > 20_000:
                db.execute(
                    "INSERT INTO labels (message, user, label, source, time, retired)"
                    " VALUES (?, ?, ?, 'move', ?, 1)",
                    (number, user, chance.choice(("ham", "spam")), moment),
                )


def writing(arguments):
    """What the indexes cost the writer, in batches as the daemon makes them."""
    mail = [(message, pack(message.excerpt)) for _, message in corpus(arguments.index, 5000)]
    for indexed in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            files = DatabaseFiles(Path(folder) / "mail.db")
            db = open_to_write(files)
            if not indexed:
                db.executescript(
                    "DROP TRIGGER search_insert; DROP INDEX deliveries_by_kind;"
                    " DROP INDEX deliveries_by_user"
                )
            began, rows = time.process_time(), 100_000
            for start in range(0, rows, 100):
                with transaction(db):
                    history.record(
                        db, [_record(n, *mail[n % len(mail)]) for n in range(start, start + 100)]
                    )
                    if start % 1000 == 900:
                        search_index.update(db, 1000)
            each, size = (time.process_time() - began) / rows, files.database.stat().st_size / rows
            print(f"indexed={indexed}: {1e6 * each:.0f} µs and {size:.0f} bytes a delivery")


def _record(number, message, packed):
    name, address = from_header(message.excerpt)
    user, now = f"user{number % 200}@example.org", time.time()
    delivery = Delivery(
        *(random.randbytes(6).hex(), now, random.randbytes(5).hex(), "192.0.2.7", address),
        *(user, user, message.excerpt.header("subject")[:200], "ham", -5.0, False, "", "delivered"),
        reason="score",
        from_address=address,
        from_name=name,
    )
    return HistoryRecord(random.randbytes(16), packed, now, -5.0, False, [delivery])


def pages(arguments):
    with site() as daemon:
        fill(daemon, corpus(arguments.index, 5000), arguments.rows)
        with daemon:
            began, admin = time.monotonic(), signed_in(daemon, Viewer("", True))
            with closing(sqlite3.connect(load_settings(daemon.config).database)) as db:
                eventually(lambda: time.sleep(1) or not search_index.is_behind(db), 600)
            print(f"{arguments.rows:,} rows were indexed in {time.monotonic() - began:.0f} s")
            viewers = {"administrator": Viewer(BUSY, admin=True), "busiest user": Viewer(BUSY)}
            latest = f"{(arguments.rows - 1) // 4 * 4:012x}"
            for name, viewer in viewers.items():
                _time_pages(daemon, name, signed_in(daemon, viewer), latest)
            [web] = daemon.pids("web")
            print(f"Peak memory of the page's process: {peak_memory(web) / 1e6:.0f} MB")
            _time_mail(daemon, admin, arguments.index)


def _time_pages(daemon, name, client, id):
    began = time.monotonic()
    eventually(lambda: time.sleep(0.2) or "Reading recent" not in client.get("/queue")[1], 120)
    print(f"\nThe {name}; the queue was ready {time.monotonic() - began:.1f} s after signing in")
    campaign = re.search(r"/campaigns/\w+", client.get("/campaigns")[1])[0]
    print(f"  {'median':>7} {'slowest':>7} {'CPU':>7} ms")
    for path in (
        *("/", "/?period=quarter", "/mail", "/mail?q=free", "/mail?q=nowhere+to+be+found"),
        *("/mail?q=example&kind=unscored", f"/mail/{id}", "/queue", "/campaigns", campaign),
        *("/costs?tagged_ham=99", "/metrics", "/health"),
    ):
        seconds, used = [], daemon.cpu_seconds()
        for _ in range(REPEATS):
            began = time.monotonic()
            status, text = client.get(path)
            seconds.append(time.monotonic() - began)
            assert status == 200, text
        figures = statistics.median(seconds), max(seconds), (daemon.cpu_seconds() - used) / REPEATS
        print(" ", *(f"{1000 * figure:7.0f}" for figure in figures), path)
    nonce, began = field(client.get("/")[1], "nonce"), time.monotonic()
    assert (
        "Learned 1" in client.get("/label", nonce=nonce, id=id, label="ham", back=f"/mail/{id}")[1]
    )
    print(f"  {1000 * (time.monotonic() - began):7.0f} {'':15} a correction, and the page after it")


def _time_mail(daemon, client, index):
    """In turns, so that both see the same machine."""
    messages = [
        re.sub(rb"\r?\n", b"\r\n", path.read_bytes()) for _, path in read_index(index)[:300]
    ]
    seconds = {False: [], True: []}

    def browse(stop):
        while not stop.is_set():
            for path in ("/", "/costs", "/mail?q=nowhere", "/queue"):
                client.get(path)

    for busy in (False, True) * 5:
        forking = multiprocessing.get_context("fork")
        stop = forking.Event()
        browser = forking.Process(target=browse if busy else lambda _: None, args=(stop,))
        browser.start()
        with Talk(daemon.port) as talk:
            for message in messages:
                began = time.monotonic()
                assert talk.send(message).startswith(b"250")
                seconds[busy].append(time.monotonic() - began)
        stop.set()
        browser.join()
    print("\nA message through the proxy: median, 95th percentile")
    for busy, name in ((False, "page idle"), (True, "pages asked for without pause")):
        median, slow = 1000 * np.quantile(seconds[busy], (0.5, 0.95))
        print(f"  {median:5.2f} {slow:5.2f} ms  {name}")


def campaigns(arguments):
    for index in arguments.index:
        mail = corpus(index, review_queue.LATEST)
        is_spam = np.array([label is Label.SPAM for label, _ in mail])
        groups = [is_spam[one] for one in _campaigns_in(mail) if len(one) > 1]
        mixed = sum(0 < group.sum() < len(group) for group in groups)
        share = sum(group.sum() for group in groups) / is_spam.sum()
        print(
            f"{index.parent.name}: {share:.0%} of spam grouped, {len(groups)} groups, {mixed} mixed"
        )


def _campaigns_in(mail):
    return list(campaigns_of([sketch_of(tokenise(one.excerpt, 0)) for _, one in mail]))


def queue(arguments):
    """After 40 labels, 60 more are chosen from 1,000 messages, ten at a time. 1,000 others test."""
    for index in arguments.index:
        everything = corpus(index, 4000)
        for way in ("queue", "random"):
            scores = [_label_by(way, everything, random.Random(seed)) for seed in range(3)]
            area, wrong = np.mean(scores, axis=0)
            print(f"{index.parent.name} {way:7} 1-ROCA {area:.3%}, wrong verdicts {wrong:.1%}")


def _label_by(way, everything, chance):
    mail = chance.sample(everything, 2040)
    first, pool, test = mail[:40], mail[40:1040], mail[1040:]
    groups = _campaigns_in(pool)
    with Pipeline(Settings(database=Path("unused")), in_memory=True) as pipeline:
        pipeline.trainer.add_labels(LabelledMessage(message, label) for label, message in first)
        left = set(range(len(pool)))
        for _ in range(6):
            if way == "queue":
                scores = np.array([pipeline.check(message).log_odds for _, message in pool])
                questions = [
                    max(
                        (review_queue.worth(scores[place], Costs(), len(group)), place)
                        for place in open
                    )
                    for group in groups
                    if (open := left.intersection(group))
                ]
                chosen = [place for _, place in sorted(questions)[-10:]]
            else:
                chosen = chance.sample(sorted(left), 10)
            left -= set(chosen)
            pipeline.trainer.add_labels(
                LabelledMessage(pool[place][1], pool[place][0]) for place in chosen
            )
        decisions = [pipeline.check(message) for _, message in test]
    is_spam = np.array([label is Label.SPAM for label, _ in test])
    area = one_minus_roca(is_spam, np.array([decision.log_odds for decision in decisions])).value
    return area, np.mean(is_spam != [decision.tagged for decision in decisions])


@contextmanager
def sample_week():
    """A daemon that has passed variations of the sample mail, their times spread over a week."""
    chance = random.Random(2)
    ham, spam = (list(mailbox.mbox(SAMPLES / f"{name}.mbox")) for name in ("ham", "spam"))

    def varied(samples, number):
        head, _, body = chance.choice(samples).as_bytes().partition(b"\n\n")
        body = b"\n".join(line for line in body.split(b"\n") if chance.random() < 0.9)
        return (
            head.replace(b"Message-ID: <", b"Message-ID: <%d" % number) + b"\n\n" + body + b"\n"
        ).replace(b"\n", b"\r\n")

    with site() as daemon:
        daemon.train(*([varied(samples[:13], n) for n in range(60)] for samples in (ham, spam)))
        settings, truth = load_settings(daemon.config), []
        with daemon, Talk(daemon.port) as talk, Pipeline(settings) as pipeline:
            for number in range(1200):
                truth.append(chance.random() < 0.4)
                familiar = 13 if chance.random() < 0.85 else 16
                message = varied((spam if truth[-1] else ham)[:familiar], 1000 + number)
                sender = re.search(rb"(?m)^From: .*?([\w.-]+@[\w.-]+)", message)[1]
                user = chance.choice((b"office", b"anna", b"workshop"))
                talk.send(message, b"FROM:<%s>" % sender, [b"TO:<%s@example.org>" % user])
            eventually(lambda: len(pipeline.queries.history(Query())) == len(truth))
            for entry, is_spam in zip(pipeline.queries.history(Query()), truth, strict=True):
                one = entry.delivery
                if (one.verdict == "spam") != is_spam and chance.random() < 0.3:
                    label = Label.SPAM if is_spam else Label.HAM
                    pipeline.trainer.add_labels(
                        [
                            LabelledMessage(
                                pipeline.queries.recall(one.id), label, one.user, Source.MOVE
                            )
                        ]
                    )
        moments = time.time() - np.linspace(6.7 * DAY, 0, 5000)
        by_day = [3 if 8 <= time.localtime(moment).tm_hour < 18 else 1 for moment in moments]
        spread = sorted(
            one + chance.random() for one in chance.choices(moments, by_day, k=len(truth))
        )
        with closing(sqlite3.connect(settings.database)) as db, db:
            ids = [id for (id,) in db.execute("SELECT id FROM deliveries ORDER BY time")]
            db.executemany(
                "UPDATE deliveries SET time = ? WHERE id = ?", zip(spread, ids, strict=True)
            )
        with daemon:
            yield TokenSigner(settings)


def picture(arguments):
    with sample_week() as tokens, chromium() as browser:
        page = browser.new_page(**DESKTOP)
        page.goto(tokens.link(Viewer("office@example.org")))
        page.get_by_role("link", name="Review").click()
        page.get_by_role("button", name="Spam").first.wait_for()
        page.screenshot(path=arguments.file, clip={"x": 0, "y": 0, "width": 1240, "height": 560})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    made = {
        run: commands.add_parser(run.__name__)
        for run in (pages, writing, campaigns, queue, picture)
    }
    made[pages].add_argument("index", type=Path)
    made[pages].add_argument("--rows", type=int, default=1_000_000)
    made[writing].add_argument("index", type=Path)
    made[campaigns].add_argument("index", type=Path, nargs="+")
    made[queue].add_argument("index", type=Path, nargs="+")
    made[picture].add_argument("file", type=Path)
    for run, command in made.items():
        command.set_defaults(run=run)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
