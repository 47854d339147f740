"""Polls BMCs, PDUs, power shelves and cooling units over Redfish."""
