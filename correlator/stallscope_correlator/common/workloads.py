"""The values of `gpu_holder.workload` in rows that come from an exporter, which knows no cgroup."""

SLURM_PREFIX = "/slurm/job_"
"""The job's id follows."""
POD_PREFIX = "pod:"
"""`NAMESPACE/POD` follows."""
UNNAMED = "unnamed"
"""The exporter names no job, but the GPU is in use."""
