"""What strangers offer unasked: a fortune, their services, and pills, bets or dates."""

from spamd.checks.summary import Destination, Summary


def check(summary: Summary) -> list[str]:
    topics = summary.topics
    if summary.threaded or (summary.destination is Destination.OWN and not summary.discussion):
        return []
    signals = [f"offers:{topic}" for topic in ("fortune", "services", "vice") if topic in topics]
    if "approach" in topics:
        signals.append("offers:fortune-to-a-stranger" if "fortune" in topics else "cold-approach")
    return signals
