"""All that writes a store. Scoring never imports this folder.

`writer` fills a flat store from n-grams that come in its own order, as they do from training.
`builder`, with `draft` and `runs`, takes them in any order, as from a file. `links` goes through a
finished store, and copies it. `compacting` makes a compact store of a flat one, if `packing` asks.
"""
