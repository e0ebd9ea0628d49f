"""The methods that the estimators share."""
