"""Statistics in, weights out: the fit that maximises P(x, class)."""
