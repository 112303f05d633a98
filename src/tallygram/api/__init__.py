"""What users import. The command line calls this, and does nothing that this cannot."""
