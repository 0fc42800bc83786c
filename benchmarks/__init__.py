"""Speed, memory and accuracy beside the peers. docs/benchmarks.md says how to run them."""
