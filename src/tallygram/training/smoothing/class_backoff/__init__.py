"""Kneser-Ney with a discount for each n-gram, and with bigrams that back off through word classes.

`exchange` clusters the words. `listing` predicts through the clusters, and chooses the unseen
bigrams that are worth an entry. `method` is the model, with the network that sets its discounts.
`fitting` runs these steps, and fits that network on held-out text.
"""
