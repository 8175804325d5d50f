"""All that is special to the Madden-Julian oscillation and its index."""
