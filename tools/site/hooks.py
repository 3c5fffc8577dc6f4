"""MkDocs' hooks. They make a site of Markdown files that are written to be read on a git host."""

import logging
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import command_reference
import python_reference
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
INDEX = DOCS / "index.md"
LOG = logging.getLogger("mkdocs.hooks")
# A fenced block or inline code, which is left alone, or else a link to a file.
CODE_OR_LINK = re.compile(r"^ *```.*?^ *```|`[^`\n]*`|\]\((?!\w+:|#)([^)#\s]+)", re.M | re.S)
LANGUAGES = {".py": "python", ".cpp": "cpp", ".h": "cpp", ".yaml": "yaml", ".sh": "sh"}
LANGUAGES |= {".sbatch": "sh", ".toml": "toml"}


def is_image(path: Path) -> bool:
    return path.suffix in (".png", ".svg", ".jpg", ".gif")


def address_of(path: Path) -> str:
    """Where a file of the repository lies among the site's sources."""
    if path == ROOT / "README.md":
        return "index.md"
    if path == INDEX:
        return "contents.md"
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    is_shown_as_it_is = path.suffix == ".md" or is_image(path)
    return f"source/{path.relative_to(ROOT)}{'' if is_shown_as_it_is else '.md'}"


def target_of(link: str, page: Path) -> Path:
    target = Path(os.path.normpath((page if page.is_dir() else page.parent) / link))
    if not target.exists() or not target.is_relative_to(ROOT):
        # A warning fails a strict build, once all of them have been shown.
        LOG.warning("%s links to %s, which does not exist.", page.relative_to(ROOT), link)
        return INDEX
    return target / "README.md" if (target / "README.md").exists() else target


def markdown_of(path: Path) -> str:
    """A folder is shown as a list, and any file but Markdown as code."""
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        names = sorted(it.name for it in path.iterdir() if it.name[0] not in "._")
        return title + "".join(f"- [{name}]({name})\n" for name in names)
    if path.suffix == ".md":
        return path.read_text()
    unsearched = "---\nsearch:\n  exclude: true\n---\n"
    return (
        f"{unsearched}{title}`````{LANGUAGES.get(path.suffix, 'text')}\n{path.read_text()}`````\n"
    )


def with_site_links(path: Path, linked: list[Path]) -> str:
    """A page's text, with links that hold on the site. Their targets are added to `linked`."""

    def relink(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        linked.append(target := target_of(found[1], path))
        folder = posixpath.dirname(address_of(path)) or "."
        return "](" + posixpath.relpath(address_of(target), folder)

    text = markdown_of(path)
    return CODE_OR_LINK.sub(relink, text) if path.is_dir() or path.suffix == ".md" else text


def written_pages() -> Iterator[tuple[str, str | bytes]]:
    """The README, the docs, and every file that they lead to."""
    waiting, seen = [ROOT / "README.md", *DOCS.glob("*.md")], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            content = path.read_bytes() if is_image(path) else with_site_links(path, waiting)
            yield address_of(path), content


def navigation(python_pages: dict[str, str]) -> list[Any]:
    """Each section of the index, with the first link of each of its items or rows."""
    sections: list[Any] = [{"Home": "index.md"}, {"Contents": address_of(INDEX)}]
    for section in re.split("^## ", INDEX.read_text(), flags=re.M)[1:]:
        pages: list[Any] = []
        for title, link in re.findall(
            r"^(?:[-*|]|\d+\.)[^\[\n]*\[(.+?)\]\(([^)#]+)", section, re.M
        ):
            address = address_of(target_of(link, INDEX))
            below = [{topic: it} for topic, it in python_pages.items() if address == "api.md"]
            pages.append(
                {title.replace("`", ""): [{"Overview": address}, *below] if below else address}
            )
        sections.append({section.partition("\n")[0]: pages})
    return sections


def on_files(files: Files, config: MkDocsConfig) -> Files:
    contents = dict(written_pages())
    topics = python_reference.pages(ROOT / "python")
    generated = {
        "api.md": python_reference.overview(topics),
        "flags.md": command_reference.page(),
    }
    for address, text in generated.items():
        contents[address] = f"{contents[address]!s}\n{text}"
    contents |= {topic.address: topic.markdown() for topic in topics}
    contents["site.css"] = Path(__file__).with_name("site.css").read_text()
    config.nav = navigation({topic.title: topic.address for topic in topics})

    for file in files.documentation_pages():
        files.remove(file)
    for address, content in contents.items():
        is_linked_only = address.startswith("source/")
        inclusion = InclusionLevel.NOT_IN_NAV if is_linked_only else InclusionLevel.INCLUDED
        if not files.get_file_from_path(address):
            files.append(File.generated(config, address, content=content, inclusion=inclusion))
    return files
