"""Numbers that pyarrow has taken for text, because of how a spreadsheet wrote them."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_MISSING = pa.array(pyarrow.csv.ConvertOptions().null_values)
# With a currency, a percent sign, or an accountant's brackets or trailing minus.
_DECORATED = r"^[-+(\s\p{Sc}]*\p{Nd}+([,. ]\p{Nd}{3})*([,.\x{FF0E}]\p{Nd}+)?[-)%\s\p{Sc}]*$"


def _values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, _MISSING), None, trimmed)


def as_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    """Text such as 1,234.5 as integers or floats; None if any of it is other text."""
    values = pc.replace_substring(_values(column), "\N{MINUS SIGN}", "-")
    group = r"[%s '\x{A0}\x{202F}\x{2019}]" % ("." if decimal == "," else ",")
    number = rf"^-?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{decimal}]\d+)?$"
    if not pc.all(pc.match_substring_regex(values, number), min_count=0).as_py():
        return None
    plain = pc.replace_substring(pc.replace_substring_regex(values, group, ""), decimal, ".")
    is_whole = pc.all(pc.match_substring_regex(plain, r"^-?\d{1,18}$"), min_count=0).as_py()
    return plain.cast(pa.int64() if is_whole else pa.float64())


def spoiler_of(column: pa.ChunkedArray) -> str | None:
    """If most of a text column looks like numbers, the first value that is not simply one."""
    values = _values(column).drop_null()
    if 2 * (pc.sum(pc.match_substring_regex(values, _DECORATED)).as_py() or 0) <= len(values):
        return None
    odd = values.filter(pc.invert(pc.match_substring_regex(values, r"^-?\d+([.,]\d+)?$")))
    return str((odd if len(odd) else values)[0].as_py())
