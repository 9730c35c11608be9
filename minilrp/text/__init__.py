"""Text in and out: files, tokens, vocabulary and prepared corpora."""
