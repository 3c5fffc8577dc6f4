"""The dashboard's page, for a notebook or a file."""

import html
import os
import sys


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Plot:
    """A run's dashboard, as it was when this was made. A notebook shows it."""

    def __init__(self, page: str) -> None:
        self.html = page
        #: Where it was last saved.
        self.path: str | None = None

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Writes one HTML file that needs no server and no network.

        Args:
            path: The file to write.
        """
        self.path = os.path.abspath(path)
        with open(self.path, "w", encoding="utf-8") as file:
            file.write(self.html)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"Plot(path={self.path!r})"
