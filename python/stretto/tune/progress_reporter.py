"""Choices for the live view."""

from collections.abc import Iterable
from typing import Any

from stretto._shared import arguments as _arguments

__all__ = ["CLIReporter", "JupyterNotebookReporter", "ProgressReporter"]

# Ray's arguments for a table that Stretto lays out itself.
_LAYOUT_ARGUMENTS = frozenset(
    """total_samples max_progress_rows max_error_rows max_column_length infer_limit metric mode
    print_intermediate_tables sort_by_metric overwrite""".split()  # noqa: SIM905
)


class ProgressReporter:
    """Chooses the columns of the progress table. Pass it as `RunConfig(progress_reporter=...)`.

    Args:
        metric_columns: The names of the metrics to show.
        parameter_columns: The names of the hyperparameters to show.
        max_report_frequency: The seconds between status lines, when the output is no terminal.
        **layout: Ray's arguments for the table's layout, such as `max_progress_rows`. They have no
            effect.
    """

    def __init__(
        self,
        metric_columns: Iterable[str] | None = None,
        parameter_columns: Iterable[str] | None = None,
        *,
        max_report_frequency: float = 30,
        **layout: Any,
    ) -> None:
        for name in layout.keys() - _LAYOUT_ARGUMENTS:
            known = ["metric_columns", "parameter_columns", "max_report_frequency"]
            raise _arguments.unknown_argument(
                type(self).__name__, name, [*known, *_LAYOUT_ARGUMENTS]
            )
        self._metrics = [str(name) for name in metric_columns or ()]
        self._parameters = [str(name) for name in parameter_columns or ()]
        self._interval_s = _arguments.number("max_report_frequency", max_report_frequency)

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        """Adds a column to the table.

        Args:
            metric: The name of the metric.
            representation: It has no effect. The column is headed by the name.
        """
        self._metrics.append(metric)

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        """Adds a column to the table.

        Args:
            parameter: The name of the hyperparameter.
            representation: It has no effect. The column is headed by the name.
        """
        self._parameters.append(parameter)


class CLIReporter(ProgressReporter):
    """The same as `ProgressReporter`. The display suits wherever the script runs.

    Args:
        metric_columns: The names of the metrics to show.
        parameter_columns: The names of the hyperparameters to show.
        max_report_frequency: The seconds between status lines, when the output is no terminal.
        **layout: Ray's arguments for the table's layout, such as `max_progress_rows`. They have no
            effect.
    """


class JupyterNotebookReporter(ProgressReporter):
    """The same as `ProgressReporter`. The display suits wherever the script runs.

    Args:
        metric_columns: The names of the metrics to show.
        parameter_columns: The names of the hyperparameters to show.
        max_report_frequency: The seconds between status lines, when the output is no terminal.
        **layout: Ray's arguments for the table's layout, such as `max_progress_rows`. They have no
            effect.
    """
