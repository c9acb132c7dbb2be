"""The Model: an encoder and its weights, the only prediction path, and its file."""
