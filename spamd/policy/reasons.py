"""A decision in sentences for people. The codes stay when these are reworded."""

from spamd.decision import Action, Decision, Exemption, Reason

_REASONS: dict[str, str] = {
    Reason.SCORE: "of its score",
    Reason.GTUBE: "it holds the GTUBE test string",
    Reason.RULE: "it matches a rule",
    Reason.DMARC: "it fails the DMARC policy of its From domain",
    Reason.OWN_DOMAIN_FORGED: "it came from outside under one of this site's own domains",
    Reason.DENY_LIST: "the sender is on a deny list",
    Reason.VIRUS: "the scanner found a virus in it",
    Reason.DANGEROUS_FILE: "it carries a file that a click would run",
    Reason.ALLOW_LIST: "the sender is on an allow list",
    Reason.CORRESPONDENT: "it is proven to be from someone whom the user writes to",
    Reason.OWN_BOUNCE: "it is the bounce of a message that the user sent",
    Reason.LABELLED_SPAM: "this very message was called spam",
    Reason.LABELLED_HAM: "this very message was called good mail",
    Reason.REPORTED_SENDER: "mail from this sender was called spam",
    Reason.RESCUED_SENDER: "mail from this sender was called good mail",
    Reason.CAMPAIGN: "a near-duplicate was reported in the last few days",
    Reason.USUAL_SENDER: "only good mail has come from this sender, this way, with these links",
    Reason.ORIGINAL: "what was reported is a copy of this that led elsewhere",
    Reason.UNTRAINED: "the filter had not learned both spam and good mail",
    Reason.DEADLINE: "scoring it took too long",
    Reason.ERROR: "scoring it failed; the log has the cause",
    Reason.PASS_THROUGH: "pass_through is on",
    Reason.OWN: "one of this site's users sent it",
    Reason.OPTED_OUT: "the recipient has opted out",
    Reason.SEALED: "it has been through the filter before",
    Reason.UNKNOWN: "of something that was not recorded",
}
_EXEMPTIONS: dict[str, str] = {
    Exemption.POSTMASTER: "Mail for postmaster and abuse is never refused or held.",
    Exemption.RELAY: "Mail from one of senders.relays is never refused.",
    Exemption.LIST: "It came from a known mailing list, whose mail is never refused.",
    Exemption.FORWARDER: "It came from a known forwarder, whose mail is never refused.",
    Exemption.SAMPLED: "It is one of the few refusals that are tagged instead, to show mistakes.",
    Exemption.SHARED_COPY: "One copy went to several people, so it got the mildest treatment.",
    Exemption.CANNOT_HOLD: "It was to be held, which was not possible.",
}
_DONE = {
    Action.DELIVER: "Delivered",
    Action.TAG: "Tagged",
    Action.HOLD: "Held",
    Action.REJECT: "Refused",
}


def why(decision: Decision) -> str:
    """What follows "because"."""
    matched = f" ({decision.matched})" if decision.matched else ""
    return _REASONS.get(decision.reason, f"of {decision.reason}") + matched


def sentences(decision: Decision) -> list[str]:
    """What was done and why. The history of the first release has no reasons."""
    because = f", because {why(decision)}" if decision.reason else ""
    found = "unscored" if decision.unscored else f"as {decision.verdict}"
    if decision.exemption:  # the reason is that of the verdict, and not of the action
        lines = [f"Taken for {decision.verdict}{because}. {_DONE[decision.action]} all the same."]
        lines += filter(None, [_EXEMPTIONS.get(decision.exemption)])
    else:
        lines = [f"{_DONE[decision.action]} {found}{because}."]
    return [*lines, unproven_allow(decision)] if decision.unproven_allow else lines


def unproven_allow(decision: Decision) -> str:
    return (
        f"An allow entry names the sender ({decision.unproven_allow}), but nothing "
        "authenticated them, so it did not count. `pyspamd doctor` says how to mend that."
    )


def despite_label(entry: str, denies: bool) -> str:
    """For whoever labels mail that a list decides."""
    done = "treated as spam" if denies else "delivered as good mail"
    return f"Such mail is still {done}, whatever it is labelled, until this entry goes: {entry}"
