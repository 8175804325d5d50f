"""Events: what they are, their climatology, and the probabilities that forecasts give them."""
