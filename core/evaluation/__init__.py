"""Tests of a region similarity that make their own truth, and the baselines that it must beat."""
