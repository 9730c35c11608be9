"""A user's own classifier or regressor, behind the model interface."""
