"""What the user has chosen, and the jobs that keep the results in step with it."""
