"""A waiting job's own TCP connections: to its peers, and to object stores."""
