"""Sorting good mail into a user's folders. It shares no weights with the spam model."""
