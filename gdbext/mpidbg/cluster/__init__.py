"""The nodes of a job, and the readers that serve other nodes over ssh or Slurm."""
