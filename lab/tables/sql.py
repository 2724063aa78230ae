"""A connection to DuckDB, and users' text in its queries."""

import duckdb

PADDING = ' "\t\u00a0'


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    # That optimizer would compute for every cell what only the rare branches of a reading need.
    db.execute("SET disabled_optimizers = 'common_subexpressions'")
    return db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    # A NUL would end the query.
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def trimmed(column: str) -> str:
    return f"trim({identifier(column)}::VARCHAR, {literal(PADDING)})"
