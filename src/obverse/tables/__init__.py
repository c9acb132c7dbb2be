"""Rows in memory, their labels, and the schema that says what a model needs of them."""
