"""Word ids in, counts of every n-gram out, in shards that can be estimated one by one.

`shards` deals out the text, `grouping` counts one shard, `seams` joins the contexts that
neighbouring shards share, and `counter` runs the three. The result is `counts`: a survey of the
whole, and each shard's `levels`.
"""
