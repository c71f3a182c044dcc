"""Every straining shape of message, at a size that is past most of the reader's limits."""

from testkit.limits.content import content


def test_content_past_a_limit_is_scored_and_delivered_intact():
    assert list(content(300_000, ("lmtp",))) == []
