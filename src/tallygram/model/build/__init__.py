"""All that writes a store. Scoring never imports this folder."""
