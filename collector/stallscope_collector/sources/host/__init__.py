"""Sources for the node's CPUs and memory, and for each job's cgroup and processes."""
