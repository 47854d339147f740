"""The web pages and their JSON. See docs/pages.md and docs/api.md.

Each page's module loads one structure. The API encodes it as JSON, and `html` renders it with a template.
"""
