"""How good the blend is with its defaults, beside tuned peers. docs/quality.md has the tables."""
