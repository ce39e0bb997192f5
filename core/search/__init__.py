"""Similar feature region search: ExactSFRS, ApproxSFRS and the brute-force sweep."""
