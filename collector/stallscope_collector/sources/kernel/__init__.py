"""The source that turns the kernel's log into fault events."""
