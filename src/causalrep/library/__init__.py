"""One model for a user's own data, outside the pipeline: fitting, assessing, storing and predicting."""
