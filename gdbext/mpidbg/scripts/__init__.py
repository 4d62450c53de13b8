"""Scripts for --script, by name. Each gets the job as `job`."""
