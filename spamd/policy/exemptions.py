"""Mail that is tagged and never refused: a refusal would hurt someone other than its sender."""

from spamd.auth.networks import Relays
from spamd.decision import Exemption
from spamd.mail.lists import forwarder_of, list_of
from spamd.model.reputation import Reputation
from spamd.model.scored_message import ScoredMessage
from spamd.types import Envelope

_ALWAYS_OPEN = ("postmaster", "abuse@", "abuse+")


def exemption_for(scored: ScoredMessage, envelope: Envelope, relays: Relays) -> Exemption | None:
    if any(recipient.lower().startswith(_ALWAYS_OPEN) for recipient in envelope.recipients):
        return Exemption.POSTMASTER
    return route_exemption(scored, envelope, relays)


def route_exemption(scored: ScoredMessage, envelope: Envelope, relays: Relays) -> Exemption | None:
    """Anyone can claim to be a list or a forwarder, so good mail must have come that way before."""
    if envelope.client in relays:
        return Exemption.RELAY
    excerpt, reputation = scored.excerpt, Reputation(scored.model)
    if (name := list_of(excerpt)) and reputation.knows_route(excerpt, name):
        return Exemption.LIST
    if (name := forwarder_of(excerpt)) and reputation.knows_route(excerpt, name):
        return Exemption.FORWARDER
    # Labelled mail has no envelope, so for SRS it is enough that the host has sent good mail.
    rewritten = envelope.sender.lower().startswith(("srs0", "srs1"))
    if rewritten and excerpt.facts and excerpt.facts.client and reputation.knows_route(excerpt):
        return Exemption.FORWARDER
    return None
