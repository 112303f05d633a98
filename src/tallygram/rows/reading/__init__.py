"""Files of any format in, batches of rows out. Start at `sources`."""
