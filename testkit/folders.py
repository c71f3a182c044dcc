"""Made-up mail of the kinds that people file."""

import random

from testkit.post import prose, written

_KINDS = {
    "receipt": (
        ["orders@books.example", "billing@cloud.example", "shop@tea.example"],
        "Your receipt for order",
        "thank you for your order total paid item quantity shipping tax card receipt delivery",
    ),
    "list": (
        [f"{name}@coders.example" for name in ("ines", "tom", "ravi", "mei", "olu")],
        "[dev] patch",
        "the patch fixes a crash in parser build tests review commit merge compiler branch thread",
    ),
    "outage": (
        ["alerts@monitor.example", "oncall@example.net"],
        "Outage report",
        "the server is down since alert critical disk failure outage customers affected restart",
    ),
    "letter": (
        [f"{name}@home{len(name)}.example" for name in ("mum", "peter", "giulia", "jo")],
        "Weekend",
        "dear how are you we visited the garden love children dinner holiday sunday walk weather",
    ),
}


def mail_of(kind, number):
    senders, subject, words = _KINDS[kind]
    sender = random.Random(number).choice(senders)
    return written(sender, f"{subject} {number}", prose(words, number, 40), f"{kind}{number}")
