"""The commands, the server and its services, and the tools for setting up and checking a site."""
