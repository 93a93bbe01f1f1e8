"""One self-contained HTML page per suite."""
