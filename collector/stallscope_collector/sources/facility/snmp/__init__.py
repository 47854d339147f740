"""Polls PDUs, UPSs and switches over SNMP."""
