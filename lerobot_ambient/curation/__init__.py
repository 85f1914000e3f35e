"""What to use where: sigma estimates, the check on a source's kind, spectra, and rankings of episodes."""
