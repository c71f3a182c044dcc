"""Every straining shape of message, at a size that is past most of the reader's limits."""

from bench.limits import run


def test_content_past_a_limit_is_scored_and_delivered_intact():
    assert list(run.content(300_000, ("lmtp",))) == []
