"""Coarser forms of what is stored, and the removal of what has had its time. See docs/history.md."""
