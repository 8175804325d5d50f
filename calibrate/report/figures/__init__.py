"""The figures. Each is a function that draws on a `Canvas` and returns a matplotlib figure."""
