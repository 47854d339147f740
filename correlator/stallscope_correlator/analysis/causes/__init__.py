"""The evidence for each cause of waiting. Each cause has a file of rules, and `table.py` ranks them."""
