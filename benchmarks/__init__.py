"""Times ppl-em beside its peers. Run `python -m benchmarks`."""
