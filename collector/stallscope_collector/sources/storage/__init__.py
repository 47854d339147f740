"""Sources for disks, network file systems and free space."""
