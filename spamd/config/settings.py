"""Every setting, with its type and default."""

import math
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from spamd.config.attachments import Attachments
from spamd.config.imap import Imap
from spamd.config.listeners import Listener
from spamd.config.outbound import Outbound
from spamd.config.reports import Reports
from spamd.config.rules import Rule
from spamd.config.section import Section
from spamd.config.senders import Senders
from spamd.config.web import Web

Cost = Annotated[float, Meta(ge=0.001, le=1e12)]
Days = Annotated[int, Meta(ge=0, le=36_500)]
Keyword = Annotated[str, Meta(pattern=r"^[$A-Za-z][A-Za-z0-9_-]{0,39}\Z")]
HeaderForm = Literal["spamassassin", "rspamd", "bogofilter"]


class Costs(Section, frozen=True):
    missed_spam: Cost = 1
    tagged_ham: Cost = 9
    rejected_ham: Cost = 999
    held_ham: Cost | None = None

    @property
    def tag_threshold(self) -> float:
        """In log odds, as is the next."""
        return math.log(self.tagged_ham / self.missed_spam)

    @property
    def reject_threshold(self) -> float:
        return math.log(self.rejected_ham / self.missed_spam)

    @property
    def hold_threshold(self) -> float:
        return math.log(self.held_ham / self.missed_spam) if self.held_ham else math.inf


class OwnCosts(Section, frozen=True):
    """One user's or domain's. What it leaves out is the site's."""

    missed_spam: Cost | None = None
    tagged_ham: Cost | None = None
    rejected_ham: Cost | None = None
    held_ham: Cost | None = None


class Users(Section, frozen=True):
    domain: str = ""  # of names that have none, such as logins
    delimiters: str = "+"
    aliases: dict[str, str] = field(
        default_factory=dict
    )  # once loaded, with those of the map files
    alias_maps: tuple[Path, ...] = ()
    costs: dict[str, OwnCosts] = field(default_factory=dict)
    opt_out: tuple[str, ...] = ()


class Retention(Section, frozen=True):
    history_days: Days = 90
    text_days: Days = 14
    learned_messages: Annotated[int, Meta(ge=100, le=10_000_000)] = 20_000  # of each class
    model_megabytes: Annotated[int, Meta(ge=4, le=100_000)] = 256


class Quarantine(Section, frozen=True):
    days: Annotated[float, Meta(ge=0.00001, le=365)] = 7
    server: str = ""  # to release a milter's mail through


class Categories(Section, frozen=True):
    enabled: bool = False  # for users who have not chosen
    precision: Annotated[float, Meta(ge=0.5, le=0.999)] = 0.95
    keywords: tuple[Keyword, ...] = ("urgent", "to-answer", "complaint")


class Settings(Section, frozen=True, kw_only=True):
    database: Path  # always a file: with a server, this host's copy of it
    server: str = field(default="", name="_server")  # no key: the URL, if `database` gave one
    folder: Path = field(default=Path(), name="_folder")  # no key: where IMAP's paths start
    local_copy: Path | None = None  # loading moves it to `database`
    workers: Annotated[int, Meta(ge=1, le=256)] = 2
    costs: Costs = Costs()
    starter: bool = True
    listeners: tuple[Listener, ...] = ()
    senders: Senders = Senders()
    rules: tuple[Rule, ...] = ()
    quarantine: Quarantine = Quarantine()
    categories: Categories = Categories()
    outbound: Outbound = Outbound()
    attachments: Attachments = Attachments()
    clamd: str = ""
    users: Users = Users()
    retention: Retention = Retention()
    imap: Imap = Imap()
    reports: Reports = Reports()
    web: Web = Web()
    headers: tuple[HeaderForm, ...] = ("spamassassin",)
    subject_tag: str = ""
    pass_through: bool = False
    log_format: Literal["text", "json"] = "text"
