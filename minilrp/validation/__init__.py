"""Whether an explanation is true: deletion tests, verdicts, counterfactuals and the paper's study."""
