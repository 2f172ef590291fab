"""Turn the cells of a table into numbers and ids, and name the cell that is neither."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?"
_NO_ID = ["", "-1", "-", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "[]"]


def first_cell(column: pd.Series) -> tuple[str, str]:
    """Return a column's first value and its place, such as "line 12", for a message."""
    value, place = column.iloc[0], f"{column.index.name or 'row'} {column.index[0]}"
    if isinstance(value, str):
        return repr(value[:40]), place
    return "empty" if pd.isna(value) else str(value).removesuffix(".0"), place


def refuse(wrong: np.ndarray, column: pd.Series, problem: str) -> None:
    """Name the first cell that is `wrong`, as in "x in line 12 is 'abc', not a number"."""
    if wrong.any():
        value, place = first_cell(column[wrong])
        raise ValueError(f"{column.name} in {place} is {value}, {problem}")


def refuse_id(wrong: np.ndarray, column: pd.Series, problem: str) -> None:
    """Name the first id that is `wrong`, as in "parent_id 77 in line 12 does not exist"."""
    if wrong.any():
        value, place = first_cell(column[wrong])
        raise ValueError(f"{column.name} {value} in {place} {problem}")


def is_number(text: str) -> bool:
    """Tell whether a cell holds a number, with a decimal point or comma."""
    return re.fullmatch(NUMBER, text.strip(), re.ASCII) is not None


def numbers(column: pd.Series, *, required: bool = True) -> np.ndarray:
    """Return a column as finite numbers. Unless they are `required`, other cells become NaN."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        values = column.to_numpy()
    elif pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    elif (plain := _plain_numbers(column, pa.float64())) is not None:
        values = plain
    else:
        text = _text(column)
        text = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None)
        values = pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy(False)
    if required and values.dtype.kind == "f":
        refuse(~np.isfinite(values), column, "not a number")
    return values


def integers(column: pd.Series) -> np.ndarray:
    """Return a column that must hold a whole number in each cell."""
    values = numbers(column)
    if values.dtype.kind == "f":
        refuse(values % 1 != 0, column, "not a whole number")
    if len(values) and (values.min() < -(2**53) or values.max() > 2**53):
        raise ValueError(f"{column.name} holds numbers that are too large")
    return values.astype(np.int64, copy=False)


def identifiers(*columns: pd.Series) -> list[np.ndarray]:
    """Return integers that are equal where the ids are, and negative where there is none.

    Whole numbers stand for themselves, so 224.0 is 224. Names get numbers from 1; "0" keeps 0.
    """
    whole = [whole_numbers(column) for column in columns]
    if all(values is not None for values in whole):
        return [values for values in whole if values is not None]
    texts = [pa.array(["0"], pa.large_string()), *map(_text, columns)]
    for column, text in zip(columns, texts[1:], strict=True):
        errors = pc.match_substring_regex(text, "^#.*[!?]$").fill_null(False)
        refuse(errors.to_numpy(False), column, "which is a spreadsheet's error")
    text = pc.utf8_normalize(pa.concat_arrays(texts), "NFKC")
    text = pc.replace_substring_regex(text, r"^\[?(-?\d+)([.,]0*)?\]?$", r"\1")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_NO_ID)), None, text)
    codes = text.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
    return np.split(codes, np.cumsum([len(part) for part in texts])[:-1])[1:]


def whole_numbers(column: pd.Series) -> np.ndarray | None:
    """Return a column as integers, with -1 for an empty cell, or None if it holds other things."""
    if column.dtype.kind == "u" and (column >= 2**63).any():
        return None
    if pd.api.types.is_integer_dtype(column):
        return (column.fillna(-1) if column.hasnans else column).to_numpy(np.int64)
    if pd.api.types.is_float_dtype(column):
        values = column.to_numpy(float, na_value=-1.0)
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        return whole if np.array_equal(whole, values) else None
    return _plain_numbers(column, pa.int64())


def _plain_numbers(column: pd.Series, kind: pa.DataType) -> np.ndarray | None:
    """Return text as numbers, quickly, if every cell is a finite number as programs print it."""
    try:
        _text(column.iloc[:100]).cast(kind)  # failing on every cell would be slow
        values = _text(column).cast(kind).to_numpy(False, writable=True)
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def _text(column: pd.Series) -> pa.Array:
    text = pa.array(column.astype("string"), pa.large_string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return pc.utf8_trim_whitespace(text)
