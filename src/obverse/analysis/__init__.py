"""Questions about a model or its data, answered as plain data."""
