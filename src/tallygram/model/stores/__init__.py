"""Where n-grams are kept. Only this folder knows how they are laid out."""
