"""What a mixture trains at which noise level, and why: as plain facts, and as one HTML page."""
