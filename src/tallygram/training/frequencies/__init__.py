"""Counts for people to read: `ngrams` lists those of one order, in the order that `ranking` gives
them, and `phrases` counts only some given ones.
"""
