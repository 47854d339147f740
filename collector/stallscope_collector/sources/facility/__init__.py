"""Pollers of BMCs, PDUs, UPSs, cooling units and switches, which run on a management host."""
