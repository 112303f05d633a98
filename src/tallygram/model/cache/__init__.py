"""A cache: what the document has said so far raises its own probability."""
