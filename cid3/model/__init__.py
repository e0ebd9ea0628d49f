"""What a model consists of: its parameters, its saved form, and how it predicts."""
