"""The reference of the `stretto` command, made from its own help."""

import re
import subprocess


def help_of(*words: str) -> str:
    return subprocess.check_output(["stretto", *words, "--help"], text=True)


def prose(text: str) -> str:
    """Plain text as one line of Markdown."""
    # The help is plain text, in which variables and placeholders are not marked as code.
    parts = " ".join(text.split()).split("`")
    parts[::2] = (re.sub(r"\$[A-Z_]+|(?<!\S)\{\w+\}", r"`\g<0>`", it) for it in parts[::2])
    parts = "`".join(parts).split("`")
    parts[::2] = (re.sub(r"([\\*_\[\]|])", r"\\\1", it).replace("<", "&lt;") for it in parts[::2])
    return "`".join(parts)


def option_rows(listing: str) -> list[str]:
    """An option starts in column 2. Its meaning starts where that of --help does, or below it."""
    column = re.findall(r"^(  -h .*? +)Show", listing, re.M)[0]
    rows = []
    for entry in re.split(r"\n(?=  -)", listing.strip("\n")):
        first, _, rest = entry.partition("\n")
        width = len(column) if first[len(column) - 1 : len(column)] == " " else len(first)
        flag = first[:width].strip().replace("|", "&#124;")
        if "--help" not in flag:
            flag = re.sub(r"(-\w) \[ (\S+) \]", r"\1, \2", flag)
            meaning = prose(f"{first[width:]} {rest}")
            rows.append(f'| <code class="flag">{flag}</code> | {meaning} |')
    return rows


def section(command: str) -> str:
    text, _, examples = help_of(command).partition("\nExamples:\n")
    text, _, options = text.partition("\nOptions:\n")
    usage, _, purpose = text.removeprefix("Usage: ").partition("\n\n")
    parts = [f"## stretto {command}", f"```text\n{usage}\n```", *map(prose, purpose.split("\n\n"))]
    if rows := options and option_rows(options):
        parts.append("\n".join(["| Flag | Meaning |", "| --- | --- |", *rows]))
    return "\n\n".join([*parts, f"```sh\n{re.sub('(?m)^  ', '', examples)}```\n"])


def page() -> str:
    listing, statuses = help_of().partition("Commands:\n")[2].split("\n\n")[:2]
    commands = re.findall(r"^  (\w+) +(.*)", listing, re.M)
    rows = (f"| [`{name}`](#stretto-{name}) | {prose(purpose)} |" for name, purpose in commands)
    table = "\n".join(["| Command | Purpose |", "| --- | --- |", *rows])
    return "\n\n".join([table, prose(statuses), *(section(name) for name, _ in commands)])
