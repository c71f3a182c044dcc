"""Whether mail that is to be held can be."""

from spamd.config import Settings
from spamd.doctor.findings import Findings, ok, warning


def check_quarantine(settings: Settings) -> Findings:
    actions = settings.attachments.action, settings.attachments.virus_action
    costs = settings.costs.held_ham, *(one.held_ham for one in settings.users.costs.values())
    if "hold" not in (*actions, *(rule.then for rule in settings.rules)) and not any(costs):
        return
    protocols = {one.protocol for one in settings.listeners if not one.shadow}
    if "milter" in protocols and not settings.quarantine.server:
        yield warning(
            "A milter has no server to release mail through, so it tags what it should hold.",
            "Add postfix-release.cf, and set quarantine.server as it says.",
        )
    elif protocols <= {"spamc"}:
        yield warning("No listener can hold mail, so it is tagged.", "Use a milter or a proxy.")
    else:
        yield ok(f"Held mail is delivered tagged after {settings.quarantine.days:g} days.")
