"""Our headers: what they say, how they are signed, and how they get into a message."""
