"""Encodes a result as the CopyData messages of `COPY ... TO STDOUT`, in text, CSV or binary form."""

import re
from collections.abc import Iterable, Sequence

from stallscope_correlator.serving.reports.rows import inert
from stallscope_correlator.serving.sql_port import columns, oids
from stallscope_correlator.serving.sql_port.worker_messages import CopyFormat, ResultColumn

_BINARY_HEADER, _BINARY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}

Values = Sequence[str | None]


class CopyEncoder:
    def __init__(self, form: CopyFormat, described: Sequence[ResultColumn]) -> None:
        self._form = form
        self._described = described
        self._encoders = [columns.encoder(oid, form.style == "binary") for _, oid in described]
        quoted_or_escaped = '"' if form.style == "csv" else "\\\t"
        self._special = re.compile(f"[{re.escape(quoted_or_escaped + form.delimiter)}\r\n]")
        self._unsent = _BINARY_HEADER if form.style == "binary" else b""

    def start(self) -> bytes:
        """Drivers expect the binary header in one message with the first row, so only a line of names is sent here."""
        if self._form.style == "binary" or not self._form.header:
            return b""
        return self._line(self._cell(name, oids.TEXT) for name, _ in self._described)

    def row(self, values: Values) -> bytes:
        if self._form.style == "binary":
            return self._message(columns.data_row(self._encoders, values)[5:])
        return self._line(
            self._form.null if value is None else self._cell(encode(value).decode(), oid)
            for encode, (_, oid), value in zip(self._encoders, self._described, values, strict=True)
        )

    def end(self) -> bytes:
        return self._message(_BINARY_TRAILER) if self._form.style == "binary" else b""

    def _cell(self, text: str, oid: int) -> str:
        if self._form.style == "text":
            return self._special.sub(lambda found: _ESCAPES.get(found[0], f"\\{found[0]}"), text)
        text = inert(text) if oid == oids.TEXT else text
        return '"' + text.replace('"', '""') + '"' if text == self._form.null or self._special.search(text) else text

    def _line(self, cells: Iterable[str]) -> bytes:
        return self._message(f"{self._form.delimiter.join(cells)}\n".encode())

    def _message(self, content: bytes) -> bytes:
        content, self._unsent = self._unsent + content, b""
        return b"d" + (len(content) + 4).to_bytes(4) + content
