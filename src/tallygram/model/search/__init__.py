"""Searches that a model guides: the best paths through candidates, and CTC beam search."""
