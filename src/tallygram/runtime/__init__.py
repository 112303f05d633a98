"""What knows nothing of language: errors, compiling, files, memory and workers."""
