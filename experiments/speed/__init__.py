"""The benchmarks. Every contender runs in a process of its own, on the same model and data."""
