"""`tallygram filter`: `ranking` gives each row a value, and `rules` says where to cut."""
