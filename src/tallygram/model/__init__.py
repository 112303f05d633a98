"""What a model is: its n-grams in a store, the rule that scores with them, and its files."""
