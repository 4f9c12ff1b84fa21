"""The estimators that the heads are composed of."""
