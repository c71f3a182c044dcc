"""What strangers offer unasked: a fortune, their services, and pills, bets or dates."""

from spamd.checks.summary import Destination, Summary


def check(summary: Summary) -> list[str]:
    topics = summary.topics
    # A hijacked account keeps the links of its owner's signature, but writes to nobody by name.
    to_anyone = summary.discussion or summary.undisclosed
    if summary.threaded or (summary.destination is Destination.OWN and not to_anyone):
        return []
    signals = [f"offers:{topic}" for topic in ("fortune", "services", "vice") if topic in topics]
    if "approach" in topics:
        signals.append("offers:fortune-to-a-stranger" if "fortune" in topics else "cold-approach")
    return signals
