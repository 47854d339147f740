"""A read-only PostgreSQL port in front of the views.

In the correlator, `server` accepts connections, `login` admits them and a `session` follows the protocol. Each
statement is a `query_run` on a process of the `pool`. There, `worker` enters the `sandbox`, and `engine` runs what
`read_only_check` allows. The two sides exchange `worker_messages`.
"""
