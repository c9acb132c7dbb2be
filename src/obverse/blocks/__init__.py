"""Dense, sparse and coded blocks of rows, and what runs them."""
