"""Speed and accuracy, measured beside peers. docs/benchmarks.md has the figures."""
