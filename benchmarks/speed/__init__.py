"""Time and memory beside other libraries. docs/performance.md gives the method."""
