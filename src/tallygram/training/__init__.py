"""Text in, model out: read, count, smooth."""
