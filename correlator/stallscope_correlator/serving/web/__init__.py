"""The read-only pages and their JSON. See docs/pages.md.

`overview`, `incident` and `job` each load one structure. The API encodes it, and `html` renders the same.
"""
