"""The TADPOLE challenge: monthly forecasts from a study's models, and their scores."""
