"""DataMIL (arXiv 2505.09603): scoring borrowed data by its effect on the loss of held-out target data."""
