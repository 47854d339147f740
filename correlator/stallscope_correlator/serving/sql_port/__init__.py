"""A read-only PostgreSQL port in front of the views.

In the correlator, `server` accepts connections, `login` admits them and a `session` follows the protocol. It parses
no SQL: each statement is a `run` on a process of the `pool`. There, `worker` enters the `sandbox`, and `engine` runs
what `guard` allows. `link` holds what the two sides say to each other.
"""
