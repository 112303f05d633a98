"""`tallygram overlap`: index a test's runs of tokens, and stream a corpus past them."""
