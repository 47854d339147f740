"""Kubernetes. `mirror` keeps copies of pods, nodes and DRA objects, and `attempts` turns them into records."""
