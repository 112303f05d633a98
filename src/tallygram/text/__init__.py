"""From files and Python strings to tokens: `sources` reads, `scanner` splits, `tokenizers` refine."""
