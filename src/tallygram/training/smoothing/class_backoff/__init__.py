"""Kneser-Ney with a discount for each n-gram, and with bigrams that back off through word classes.

`exchange` clusters the words, `classes` predicts through the clusters, and `listing` chooses the
unseen bigrams worth an entry. `features` describes an n-gram, `network` turns that into its
discount, and `method` is the model. `fitting` trains it on `examples` from held-out text, which
`remainder` takes out of the counts.
"""
