"""Complete runs: live jobs, and directory jobs on one machine or on a Ray cluster."""
