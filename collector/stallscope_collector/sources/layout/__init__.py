"""Sources that describe a node's hardware: its PCI devices and its platform."""
