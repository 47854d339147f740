"""The error that commands show without a traceback, and how often a repeated failure is logged."""


class UserError(Exception):
    """Something that the user can put right. Commands print the message, and no traceback."""


def is_worth_logging(times_so_far: int) -> bool:
    """Trouble that goes on is logged ever more rarely: the first time, the second, the fourth and so on."""
    return times_so_far.bit_count() == 1
