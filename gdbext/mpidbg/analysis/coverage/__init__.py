"""Which checks saw all of the job, and where and why the others did not."""
