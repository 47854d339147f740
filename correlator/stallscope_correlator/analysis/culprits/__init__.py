"""Finds the part at fault for a stall, by following its evidence across the whole fleet."""
