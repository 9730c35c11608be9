"""The largest inputs that are accepted. Each lies far above what news needs."""

MAX_RECORD_BYTES = 8 * 2**20
MAX_SOURCE_TOKENS = 20_000
MAX_SUMMARY_TOKENS = 1_000
