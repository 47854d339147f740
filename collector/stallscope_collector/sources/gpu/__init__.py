"""Sources that read NVIDIA and AMD GPUs, through their drivers, exporters and tools."""
