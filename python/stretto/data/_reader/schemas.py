"""Makes files, and what a function returns for each block, agree on their columns."""

from collections.abc import Iterable

import pyarrow as pa

from stretto.data._reader.column_types import plain_column, plain_type, wider


def _require_same_names(schema: pa.Schema, owner: str, first: pa.Schema, first_owner: str) -> None:
    if odd := set(schema.names) ^ set(first.names):
        name = min(odd)
        has, lacks = (owner, first_owner) if name in schema.names else (first_owner, owner)
        raise ValueError(
            f"{lacks} has no column '{name}', which {has} has. Name the columns that they all "
            "have, as in columns=[...]."
        )


class CommonSchema:
    """The columns of all blocks so far, with types that hold all their values."""

    def __init__(self) -> None:
        self.schema = pa.schema([])
        self._types: dict[str, pa.DataType] = {}
        # Where each column first had a value. Until then its type binds nobody.
        self._owners: dict[str, str] = {}

    def add_block(self, table: pa.Table, owner: str) -> None:
        if len(self._owners) == len(self._types) and table.schema.equals(self.schema):
            return
        pairs = zip(table.column_names, table.columns, strict=True)
        self.add(table.schema, owner, {name for name, it in pairs if it.null_count == len(it)})

    def add(self, schema: pa.Schema, owner: str, without_values: Iterable[str] = ()) -> None:
        for field in schema:
            name, kind = field.name, plain_type(field.type)
            known = self._types.get(name, pa.null())
            if pa.types.is_null(kind) or name in without_values:
                self._types[name] = kind if pa.types.is_null(known) else known
            elif name not in self._owners:
                self._types[name], self._owners[name] = kind, owner
            else:
                try:
                    self._types[name] = wider(known, kind)
                except pa.ArrowException:
                    first = self._owners[name]
                    raise ValueError(
                        f"The column '{name}' is {kind} in {owner}, but {known} in "
                        f"{'an earlier block' if first == owner else first}. Convert one of them, "
                        "or leave the column out."
                    ) from None
        self.schema = pa.schema(self._types)


def unified(schemas: Iterable[tuple[str, pa.Schema]]) -> pa.Schema:
    """All must have the same columns, which may come in any order, and numbers in any width."""
    common, first_owner = CommonSchema(), None
    for owner, schema in schemas:
        if first_owner is None:
            first_owner = owner
        else:
            _require_same_names(schema, owner, common.schema, first_owner)
        common.add(schema, owner)
    return common.schema


def conformed(table: pa.Table, schema: pa.Schema, owner: str) -> pa.Table:
    """A column that the table lacks is filled with missing values."""
    if table.schema.equals(schema):
        return table
    columns, names = [], set(table.column_names)
    for field in schema:
        if field.name not in names or table[field.name].null_count == len(table):
            columns.append(pa.nulls(len(table), field.type))
            continue
        column = plain_column(table[field.name])
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise ValueError(
                f"The column '{field.name}' is {column.type} in {owner}, and cannot become "
                f"{field.type} as it is elsewhere ({error})."
            ) from None
    return pa.table(columns, schema=schema)


def concatenated(tables: list[pa.Table], owner: str) -> pa.Table:
    common = CommonSchema()
    for index, table in enumerate(tables):
        common.add_block(table, f"block {index} of {owner}")
    return pa.concat_tables(
        [conformed(table, common.schema, owner) for table in tables] or [pa.table({})]
    )
