"""One file for each command, named after it, that sets `COMMAND`. `cli.py` lists them."""
