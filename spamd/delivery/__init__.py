"""Passing mail on to a next hop, and sending mail of our own."""
