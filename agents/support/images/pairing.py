"""The one rule by which images, labels and results find their partners."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from embryosim.agents.support.images.frames import ImageFrame

_Keys = Sequence[Hashable]


def pair_frames(
    first: Sequence[ImageFrame], second: Sequence[ImageFrame]
) -> list[tuple[ImageFrame, ImageFrame]]:
    """Pair frames by name or by frame number, in the order of `first`.

    Every frame of one side must find a partner; the other side may have more. Order decides only
    between equally many frames of which one side has no names, as in a movie or an array.
    """
    unnamed = [not side[0].key for side in (first, second)]
    in_order = _can_stack(first, second) or _can_stack(second, first)
    if len(first) == len(second) and (in_order or _are_alone_together(first, second)):
        return list(zip(first, second, strict=True))
    if all(unnamed):
        raise ValueError(
            f"{_whole(first)} has {len(first)} frames but {_whole(second)} has {len(second)}"
        )
    lone = first[0], second[0]
    for ours, theirs in _keys(first, second):
        if any(None in keys or "" in keys or len(set(keys)) < len(keys) for keys in (ours, theirs)):
            continue
        partners = dict(zip(theirs, second, strict=True))
        pairs = [(a, partners.pop(k)) for a, k in zip(first, ours, strict=True) if k in partners]
        if len(pairs) == min(len(first), len(second)):
            return pairs
        if pairs:  # a looser rule must not overrule this one
            taken = {id(frame) for frame, _ in pairs}
            lone = next(a for a in first if id(a) not in taken), next(iter(partners.values()))
            break
    raise ValueError(
        f"the names do not pair up: nothing goes with {lone[0].name} on one side, nor with "
        f"{lone[1].name} on the other. Give partners the same name or the same frame number"
    )


def _can_stack(stack: Sequence[ImageFrame], files: Sequence[ImageFrame]) -> bool:
    """Tell whether an array or a movie can stand for files in their order. A movie cannot if the
    files' numbers skip some of its frames, as 0, 2, 3 do."""
    numbers = [frame.number for frame in files if frame.key and frame.number is not None]
    is_uneven = len({after - before for before, after in pairwise(numbers)}) > 1
    is_doubtful = (
        is_uneven and stack[0].image and any(frame.number in numbers for frame in stack[:2])
    )
    return not stack[0].key and not is_doubtful


def _are_alone_together(first: Sequence[ImageFrame], second: Sequence[ImageFrame]) -> bool:
    a, b = first[0], second[0]
    agree = None in (a.number, b.number) or a.number == b.number
    return len(first) == 1 and (agree or (a.is_chosen and b.is_chosen))


def _whole(frames: Sequence[ImageFrame]) -> str:
    return re.sub("^frame [0-9]+ of ", "", frames[0].name)


def _keys(
    first: Sequence[ImageFrame], second: Sequence[ImageFrame]
) -> Iterator[tuple[_Keys, _Keys]]:
    """Yield what could tell partners on each side, with the strictest first."""
    ours, theirs = ([frame.key for frame in side] for side in (first, second))
    yield ours, theirs
    yield ours, _fronts(theirs)
    yield _fronts(ours), theirs
    if _patterns(ours) == _patterns(theirs):
        return  # emb1_t5 is not emb2_t5
    yield _fronts(ours), _fronts(theirs)
    yield _numbers(ours), _numbers(theirs)
    yield [frame.number for frame in first], [frame.number for frame in second]
    yield _varying(ours), _varying(theirs)


def _fronts(names: list[str]) -> list[str]:
    """Drop a last word that all names share, as in `a_nuclei`."""
    fronts, _, words = zip(*(name.rpartition("_") for name in names), strict=True)
    return list(fronts) if len(set(words)) == 1 and words[0].isalpha() else [""] * len(names)


def _patterns(names: list[str]) -> set[str]:
    return {re.sub("[0-9]+", "0", name) for name in names}


def _numbers(names: list[str]) -> _Keys:
    """Return all the numbers of each name, where nothing else tells the names apart."""
    is_telling = len(_patterns(names)) == 1
    return [tuple(re.findall("[0-9]+", name)) or None if is_telling else None for name in names]


def _varying(names: list[str]) -> _Keys:
    """Drop the beginning and the ending that all names share."""
    parts = [re.findall("[0-9]+|[^0-9]", name) for name in names]
    start = _shared_length(parts)
    parts = [part[start:][::-1] for part in parts]
    end = _shared_length(parts)
    return ["".join(part[end:][::-1]) for part in parts]


def _shared_length(names: list[list[str]]) -> int:
    return [*(len(set(parts)) == 1 for parts in zip(*names, strict=False)), False].index(False)
