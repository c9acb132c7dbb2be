"""What the benchmarks share: the public data, the hardware line and the tables in docs/."""
