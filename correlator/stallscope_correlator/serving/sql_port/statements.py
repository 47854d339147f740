"""Splits text into SQL statements, and recognises those that need no worker, such as BEGIN.

Security does not depend on this: a worker parses each statement again.
"""

import re

_TOKEN = re.compile(  # Whatever is left open runs to the end, so the time is linear in the text.
    r"""
      --[^\n\r]*
    | /\*.*?(?:\*/|\Z)
    | '(?<=\b[eE]')(?:[^'\\]+|\\.|'')*'?
    | '[^']*'?
    | \$(?<![\w$]\$)(?P<tag>(?!\d)\w*)\$.*?(?:\$(?P=tag)\$|\Z)
    | "[^"]*"?
    | ;[;\s]*
    """,
    re.VERBOSE | re.DOTALL,
)
_ACKNOWLEDGED = {
    "BEGIN": "BEGIN",
    "START": "BEGIN",
    "COMMIT": "COMMIT",
    "END": "COMMIT",
    "ROLLBACK": "ROLLBACK",
    "ABORT": "ROLLBACK",
    "SAVEPOINT": "SAVEPOINT",
    "RELEASE": "RELEASE",
    "SET": "SET",
    "RESET": "RESET",
    "DEALLOCATE": "DEALLOCATE",
    "DISCARD": "DISCARD ALL",
    "CLOSE": "CLOSE CURSOR",
    "UNLISTEN": "UNLISTEN",
}


def split(text: str) -> list[str]:
    """Each statement, without the comments before it. Empty ones are left out."""
    found, start, begun = [], 0, False
    for token in _TOKEN.finditer(text):
        if token[0].startswith(";"):
            found.append(text[start : token.start()])
            start, begun = token.end(), False
        elif not begun:
            begun = not token[0].startswith(("--", "/*")) or bool(text[start : token.start()].strip())
            start = start if begun else token.end()
    return list(filter(None, map(str.strip, [*found, text[start:]])))


def acknowledgement(statement: str) -> str | None:
    """The tag that answers a statement which drivers send unasked, and which needs no work on a read-only port."""
    word = re.match(r"\w+", statement)
    return _ACKNOWLEDGED.get(word[0].upper()) if word else None


def bare(statement: str) -> str:
    """With a `?` in place of each string, quoted name and comment."""
    return _TOKEN.sub("?", statement)
