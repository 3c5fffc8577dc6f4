"""The `logging_config` of `init`."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

_FIELDS = ("asctime", "levelname", "message", "filename", "lineno")
_HANDLER_NAME = "stretto.LoggingConfig"


class JsonFormatter(logging.Formatter):
    def __init__(self, fields: Sequence[str]) -> None:
        super().__init__("%(asctime)s")
        self._fields = fields

    def format(self, record: logging.LogRecord) -> str:
        # That fills in the record's time, message and traceback.
        super().format(record)
        fields = [*self._fields, *["exc_text"] * bool(record.exc_text)]
        return json.dumps({name: getattr(record, name) for name in fields}, default=str)


@dataclass
class LoggingConfig:
    """Sets the script's root logger up, which trials then follow. `encoding` is TEXT or JSON."""

    encoding: str = "TEXT"
    log_level: str | int = "INFO"
    additional_log_standard_attrs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.encoding not in ("TEXT", "JSON"):
            raise ValueError(f'encoding must be "TEXT" or "JSON", not {self.encoding!r}.')
        known = {*vars(logging.makeLogRecord({})), *_FIELDS}
        if unknown := set(self.additional_log_standard_attrs) - known:
            raise ValueError(f"A log record has no standard attribute {min(unknown)!r}.")

    def _set_up_logging(self) -> None:
        more = self.additional_log_standard_attrs
        text = "%(asctime)s %(levelname)s %(filename)s:%(lineno)s -- %(message)s"
        handler = logging.StreamHandler()
        handler.name = _HANDLER_NAME
        handler.setFormatter(
            JsonFormatter([*_FIELDS, *more])
            if self.encoding == "JSON"
            else logging.Formatter(text + "".join(f" {name}=%({name})s" for name in more))
        )
        root = logging.root
        root.setLevel(self.log_level)
        root.handlers = [*(it for it in root.handlers if it.name != _HANDLER_NAME), handler]
