"""A decision in sentences for people. The codes stay when these are reworded."""

import re
from collections import defaultdict

from spamd.decision import Action, Decision, Exemption, Reason, Verdict
from spamd.model.evidence import Clue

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
_FOUND = {
    Verdict.HAM: "was taken for good mail",
    Verdict.UNSURE: "left the filter unsure",
    Verdict.SPAM: "was taken for spam",
}
_DONE = {
    Action.DELIVER: "delivered",
    Action.TAG: "tagged",
    Action.HOLD: "held",
    Action.REJECT: "refused",
}
_WORDS = "starter", "words", "pairs", "subject"
_PLAIN_WORDS = re.compile(r"[^\W\d]{4,20}|[^\W\d]{2,20} [^\W\d]{3,20}")
_WORTH_SAYING = 0.3  # in log odds


def why(decision: Decision) -> str:
    """What follows "because"."""
    matched = f" ({decision.matched})" if decision.matched else ""
    return _REASONS.get(decision.reason, f"of {decision.reason}") + matched


def sentences(
    decision: Decision, grounds: str = "", advice: str = "", came: bool = True
) -> list[str]:
    """What was done, why, and what to do if that is wrong: `advice` is "page" or "command".

    A message that never `came` is only being checked. The first release stored no reasons.
    """
    because = f", because {why(decision)}" if decision.reason not in ("", Reason.SCORE) else ""
    found = "was not scored" if decision.unscored else _FOUND[decision.verdict]
    found = found if came else found.replace("was", "is").replace("left", "leaves")
    done = f"{'was' if came else 'would be'} {_DONE[decision.action]}"
    if decision.exemption:  # the reason is that of the verdict, and not of the action
        lines = [
            f"This message {found}{because}, and {done} all the same.",
            _EXEMPTIONS.get(decision.exemption, ""),
        ]
    else:
        lines = [f"This message {found} and {done}{because}.", grounds]
    if decision.unproven_allow:
        lines.append(unproven_allow(decision))
    elif advice and not decision.unscored:
        lines.append(remedy(decision, on_page=advice == "page"))
    return list(filter(None, lines))


def grounds(decision: Decision, clues: list[Clue]) -> str:
    """The main reasons for a score, of those that a reader would recognise."""
    if decision.reason not in ("", Reason.SCORE):
        return ""
    side = -1 if decision.verdict is Verdict.HAM else 1
    signals, words = defaultdict[str, float](float), defaultdict[str, float](float)
    others = 0.0
    for clue in clues:
        text = clue.text.removeprefix("subject: ")
        if clue.signal:
            signals[text] += side * clue.weight
        elif clue.family in _WORDS and _PLAIN_WORDS.fullmatch(text):
            words[text] += side * clue.weight
        elif clue.spam or clue.ham:
            others += side * clue.weight
    telling = [
        word for word in sorted(words, key=words.__getitem__, reverse=True) if words[word] > 0
    ]
    apart = list({word.split()[0]: word for word in reversed(telling[:3])}.values())[::-1]
    if apart:
        signals["it has wording such as " + ", ".join(f'"{word}"' for word in apart)] = sum(
            words.values()
        )
    signals[f"it is like earlier {'spam' if side > 0 else 'good mail'} here"] = others
    main = [
        text
        for text in sorted(signals, key=signals.__getitem__, reverse=True)[:3]
        if signals[text] > _WORTH_SAYING
    ]
    return f"The main reason{'s' * (len(main) > 1)}: {'; '.join(main)}." if main else ""


def remedy(decision: Decision, on_page: bool) -> str:
    if decision.reason in (Reason.RULE, Reason.DENY_LIST, Reason.ALLOW_LIST):
        cause = "rule" if decision.reason == Reason.RULE else "entry"
        return f"If that is wrong, that {cause} has to be changed."
    if decision.action is Action.HOLD:
        return "If it is good mail, release it" + (
            "." if on_page else " with `pyspamd release --ham`."
        )
    kind, button, flag = (
        ("good mail", "Good", "ham") if decision.tagged else ("spam", "Spam", "spam")
    )
    act = f"press {button}" if on_page else f"run `pyspamd train --{flag}` on it"
    if decision.action is Action.REJECT:
        return (
            f"It never arrived, so if it is good mail, {act} and ask the sender to send it again."
        )
    return f"If it is {kind}, move it {'out of' if decision.tagged else 'to'} Junk, or {act}."


def unproven_allow(decision: Decision) -> str:
    return (
        f"An allow entry names the sender ({decision.unproven_allow}), but nothing "
        "authenticated them, so it did not count. `pyspamd doctor` says how to mend that."
    )


def despite_label(entry: str, denies: bool) -> str:
    """For whoever labels mail that a list decides."""
    done = "treated as spam" if denies else "delivered as good mail"
    return f"Such mail is still {done}, whatever it is labelled, until this entry goes: {entry}"
