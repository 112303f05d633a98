"""Train a mixture: class backoff, the other views of its text, and the gate that weighs them."""
