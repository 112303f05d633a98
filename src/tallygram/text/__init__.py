"""From files and strings to tokens: `sources` reads, `scanner` splits, `tokenizers` refine."""
