"""The only reader, writer and scheduler of rows."""
