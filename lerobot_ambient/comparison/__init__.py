"""Training several policies on one mixture at equal budget, and scoring them side by side."""
