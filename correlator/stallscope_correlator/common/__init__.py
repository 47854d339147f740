"""What every other package uses: settings, record types, credentials, and parsing of tables and times."""
