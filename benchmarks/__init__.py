"""`python -m benchmarks`: minilrp beside its peers."""
