"""A reader for each format. All of them give `Rows`."""
