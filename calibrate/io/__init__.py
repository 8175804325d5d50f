"""Every reader and writer of records and forecasts, and the checks on a new file."""
