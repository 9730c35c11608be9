"""The engine: the tape, rules, the ledger and the checks. It knows nothing of text or summarizers."""
