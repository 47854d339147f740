"""Follows Kubernetes. `informer` caches pods, nodes and DRA objects, and `attempts` turns them into records."""
