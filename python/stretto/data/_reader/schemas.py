"""Makes files, and what a function returns for each block, agree on their columns."""

from collections.abc import Iterable

import pyarrow as pa

from stretto.data._reader.convert import plain_column, plain_type


def _require_same_names(schema: pa.Schema, owner: str, first: pa.Schema, first_owner: str) -> None:
    if odd := set(schema.names) ^ set(first.names):
        name = min(odd)
        has, lacks = (owner, first_owner) if name in schema.names else (first_owner, owner)
        raise ValueError(
            f"{lacks} has no column '{name}', which {has} has. Name the columns that they all "
            "have, as in columns=[...]."
        )


def unified(schemas: Iterable[tuple[str, pa.Schema]]) -> pa.Schema:
    """Columns may come in any order, and numbers in any width."""
    first_owner, whole = "", None
    for owner, schema in schemas:
        if whole is None:
            first_owner, whole = owner, pa.schema([(it.name, plain_type(it.type)) for it in schema])
        _require_same_names(schema, owner, whole, first_owner)
        for index, known in enumerate(whole):
            if (kind := plain_type(schema.field(known.name).type)) == known.type:
                continue
            try:
                pair = [pa.schema([known]), pa.schema([(known.name, kind)])]
                whole = whole.set(index, pa.unify_schemas(pair, promote_options="permissive")[0])
            except pa.ArrowException:
                raise ValueError(
                    f"The column '{known.name}' is {kind} in {owner}, but {known.type} in "
                    f"{first_owner}. Convert one of them, or leave the column out."
                ) from None
    return pa.schema([]) if whole is None else whole


def conformed(table: pa.Table, schema: pa.Schema, owner: str) -> pa.Table:
    if table.schema.equals(schema):
        return table
    _require_same_names(table.schema, owner, schema, "an earlier block")
    columns = []
    for field in schema:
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
    schema = unified(
        (f"block {index} of {owner}", table.schema) for index, table in enumerate(tables)
    )
    return pa.concat_tables([conformed(table, schema, owner) for table in tables] or [pa.table({})])
