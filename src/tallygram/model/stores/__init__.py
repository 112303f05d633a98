"""Where n-grams are kept. This folder reads stores, and `build` writes them."""
