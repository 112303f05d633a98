"""Jobs that go through a model's n-grams: predicting, sampling, entropy, pruning and mixing."""
