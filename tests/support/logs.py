"""A test's log also gets what others left behind: servers that run on, and tasks that the collector finds late."""

import gc


def logged_by(caplog, name):
    return [record for record in caplog.records if record.name == name]


def forget_earlier_tests(caplog):
    """For a test that any error must fail, whoever logs it."""
    gc.collect()
    caplog.clear()
