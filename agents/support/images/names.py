"""What the name of an image says: whether it is a mask, and which frame it is."""

import re
from collections import Counter
from collections.abc import Sequence

_MASK_ENDING = re.compile(
    r"[_\- .]((?P<sure>cp_masks|masks|labels|simple segmentation|object identities|tracking-result)"
    r"|mask|label|lbl|seg|segmentation|gt|stardist)$"
)
_MASK_BEGINNING = re.compile(
    r"(man_seg|man_track|masks?|labels?)[_\- ]?t?(?=[0-9])|(masks?|labels?)$"
)
_MASK_PREFIX = re.compile(r"^(masks?|labels?)[_\- ](?=.*[a-z])")
_BY_PRODUCT = re.compile(r"_(cp_output|cp_outlines|outlines|flows|dp|probabilities)$")
_TIME = re.compile(r"(?<![a-z])(?:t|tp|tl|tm|time|timepoint|frame)[_\-= ]?([0-9]+)")


def plain_name(name: str) -> str:
    """Return a name in lower case, without `.ome`, leading zeros or a word such as `_masks`."""
    return _MASK_PREFIX.sub("", _MASK_ENDING.sub("", _normal(name)))


def mask_names(names: Sequence[str]) -> set[str]:
    """Return those like `a_cp_masks` or `mask007`, and those like `a_seg` beside an `a`."""
    counts = Counter(map(plain_name, names))

    def is_mask(name: str) -> bool:
        ending, plain = _MASK_ENDING.search(name), plain_name(name)
        is_sure = (ending and ending["sure"]) or _MASK_BEGINNING.match(name)
        return bool(is_sure) or (plain != name and counts[plain] > 1)

    return {name for name in names if is_mask(_normal(name))}


def is_by_product(name: str, others: set[str]) -> bool:
    """Tell Cellpose's flows or ilastik's probabilities of one of the plain names in `others`."""
    name = _normal(name)
    return bool(_BY_PRODUCT.search(name)) and _BY_PRODUCT.sub("", name) in others


def frame_numbers(names: Sequence[str]) -> list[int] | None:
    """Return the frame of each name, or None if the names do not give each its own.

    The frame is the number after `t`, `tp`, `time` or `frame`, or else the only number that differs
    between the names. Of a single name it is the last number.

    Examples
    --------
    >>> frame_numbers(["emb2_t006_ch1", "emb2_t012_ch1"])
    [6, 12]
    """
    names = [_normal(name) for name in names]
    numbers = [_TIME.findall(name)[-1:] for name in names]
    if not all(numbers):
        numbers = [re.findall("[0-9]+", name) for name in names]
    if len({len(found) for found in numbers}) != 1:
        return None
    columns = [[int(number) for number in column] for column in zip(*numbers, strict=True)]
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    return varying[0] if len(varying) == 1 and len(set(varying[0])) == len(names) else None


def _normal(name: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name.lower().replace(".ome", ""))
