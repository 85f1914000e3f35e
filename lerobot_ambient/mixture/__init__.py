"""Mixtures: recipe -> read sources -> align -> check -> write `meta/`; and the reader that serves them."""
