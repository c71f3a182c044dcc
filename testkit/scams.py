"""Made-up scams and honest mailings, as one of a site's accounts might send them."""

from email import message_from_bytes, policy

from tools.starter import made_up


def sent_by(account, message):
    """With that account's address in From, and nothing of another sender's."""
    parsed = message_from_bytes(message, policy=policy.SMTP)
    for name in ("From", "DKIM-Signature", "List-Unsubscribe"):
        del parsed[name]
    parsed["From"] = account
    return bytes(parsed)


def of_kind(kind, account):
    return [sent_by(account, one) for one in made_up.read_kind(made_up.FOLDER / f"{kind}.txt")]
