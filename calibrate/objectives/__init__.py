"""What a search minimizes, as a function of the parameters."""
