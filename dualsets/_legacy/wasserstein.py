"""Old Wasserstein problems and classifiers."""
