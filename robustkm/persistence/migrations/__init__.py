"""Every migration of a stored format: settings files, saved models and pickled estimators."""
