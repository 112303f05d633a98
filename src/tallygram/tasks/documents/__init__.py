"""Score and filter whole corpora: rows in, rows out, in flat memory and resumably."""
