"""How other filters say "spam": a header's name, and a pattern for the start of its value."""

import re

from spamd.mail.subjects import is_subject_tag

_RSPAMD_ACTION = r"add header|rewrite subject|quarantine|reject"

SPAM_MARKS = {
    "x-spam-flag": r"yes|true",  # SpamAssassin, amavis
    "x-spam-status": r"yes|true",
    "x-spam": r"yes|true|high",  # rspamd
    "x-spam-action": _RSPAMD_ACTION,
    "x-rspamd-action": _RSPAMD_ACTION,
    "x-spamd-result": r"default:\s*+true",
    "x-bogosity": r"spam|yes",
    "x-crm114-status": r"spam|yes",
    "x-dspam-result": r"spam|yes",
    "x-spambayes-classification": r"spam",
}
# Those of hosted mailboxes. On mail that reaches a server of our own, they are the sender's.
PROVIDERS_SPAM_MARKS = {
    "x-ms-exchange-organization-scl": r"[5-9]",
    "x-forefront-antispam-report": r".*\bSFV:(SPM|SKS|SKB|BLK)",
    "x-yahoofilteredbulk": r".",
}

_ANY_MARK = "|".join(rf"{name}:\s*+(?:{value})" for name, value in SPAM_MARKS.items())
_SPAM_MARK = re.compile(rf"^(?=x-)(?:{_ANY_MARK})\b".encode(), re.IGNORECASE | re.MULTILINE)
_SUBJECT_LEAD = re.compile(
    rb"^subject:\s*+(\[[^\]]{1,50}\]|\{[^}]{1,50}\}|\*++[^*]{1,50}\*++)", re.I | re.M
)


def marked_as_spam(headers: bytes) -> bool:
    """No mark counts as good mail: rspamd, for one, adds nothing to that."""
    lead = _SUBJECT_LEAD.search(headers)
    return bool((lead and is_subject_tag(lead[1].decode("latin-1"))) or _SPAM_MARK.search(headers))
