"""Phase 3: fit a predictor that leans on the causes alone.

A fitter is a file or a folder with
`fit(data, identified, causes, options, predictor, seed) -> Fitted`.
"""

# The fitters that share a file with another.
BY_NAME = {
    "blend": "columns:blend",
    "boosting": "columns:boosting",
    "non_cause": "guarded:non_cause",
    "adopt": "content:adopt",
    "optimised": "content:optimised",
    "from_encoder": "content:from_encoder",
}
