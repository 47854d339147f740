"""Who may do what, on both ports, and the record of it. See docs/security.md."""
