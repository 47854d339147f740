"""Authentication, authorisation, TLS and the audit log, for the HTTP and SQL ports. See docs/security.md."""
