"""PostgreSQL's numbers for types, and the layouts that their binary forms share."""

from datetime import UTC, datetime
from struct import Struct

BOOL, INT8, INT2, INT4, TEXT, FLOAT4, FLOAT8, UNKNOWN, VARCHAR = 16, 20, 21, 23, 25, 700, 701, 705, 1043
DATE, TIMESTAMP, TIMESTAMPTZ, INTERVAL, NUMERIC, UUID = 1082, 1114, 1184, 1186, 1700, 2950
TEXT_ARRAY = 1009
ITEM_OF_ARRAY = {
    1000: BOOL,
    1005: INT2,
    1007: INT4,
    TEXT_ARRAY: TEXT,
    1015: VARCHAR,
    1016: INT8,
    1021: FLOAT4,
    1022: FLOAT8,
    1115: TIMESTAMP,
    1182: DATE,
    1185: TIMESTAMPTZ,
    1231: NUMERIC,
}

INTEGERS = {INT2: Struct("!h"), INT4: Struct("!i"), INT8: Struct("!q")}
FLOATS = {FLOAT4: Struct("!f"), FLOAT8: Struct("!d")}
EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
NUMERIC_HEAD = Struct("!HhHH")
"""How many digits of base 10,000 follow, the power of the first, the sign, and the number of decimal places."""
NEGATIVE = 0x4000
