"""Which columns of a table are items, and their answers as numbers."""

import re
from collections.abc import Collection
from string import digits

import numpy as np

from ppl_em.data import answers
from ppl_em.data.answers import YES_NO, Item
from ppl_em.data.files import TOP
from ppl_em.data.long_form import refuse_long_form
from ppl_em.data.observations import Answers, Array, Data
from ppl_em.data.roles import Roles, listing
from ppl_em.data.spelling import DATE, Meaning
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, at_most

# Names of columns that describe a respondent or an interview more often than they ask something.
_BACKGROUND = re.compile(
    r"(?:.*[\W_])?(?:age|(?:sampl\w*|survey|p)?(?:weights?|wt|wgt)|sex|gender|date|time|year|month"
    r"|wave|group|class|cluster|site|region|country|name|comments?|notes?|remarks?|feedback)(?:[\W_].*)?",
    re.IGNORECASE,
)
LARGEST_CODE = 10  # rating scales seldom go higher
LONGEST_ANSWER = 8  # words; a longer one may be free text
_FEWER = "name fewer with --column items=A,B,C"
_DATE = re.compile(rf"{DATE.pattern}|.*\b(?:19|20)\d\d")


def read_items(
    roles: Roles, missing: Collection[Meaning], like: Data | None
) -> tuple[dict[str, Array], Answers]:
    """Each item's column of places among its answers, and those answers."""
    counts = roles.numbers("count") if "count" in roles else None
    if "items" in roles:
        at_most("items", len(roles.taken["items"]), _FEWER)
        items = [Item(roles.table.column(name), missing, counts) for name in roles.taken["items"]]
    else:
        items = _find_items(roles, missing, counts)
        at_most("items", len(items), _FEWER)
    if like:
        names, found = like.columns, like.answers
    else:
        if not any(item.written for item in items):
            raise InputError(f"there are no answers to {listing(item.name for item in items)}")
        if "" not in missing:
            for item in items:
                answers.refuse_missing_codes(item)
        names, found = tuple(item.name for item in items), answers.find_answers(items)
        roles.remarks += [*answers.check_answers(items), *answers.describe(names, found)]
    scales = found or [YES_NO] * len(items)
    places = [item.places(scale) for item, scale in zip(items, scales, strict=True)]
    return dict(zip(names, places, strict=True)), found


def _find_items(roles: Roles, missing: Collection[Meaning], counts: Array | None) -> list[Item]:
    table = roles.table
    frequency = [] if roles.called("m") else roles.called("n")  # unless it comes after M
    possible = [
        Item(table.column(name), missing, counts)
        for name in roles.candidates()
        # Ids and measurements show themselves at the top, and are slow to read as answers.
        if name not in frequency and len(set(table.sample(name))) <= TOP / 2
    ]
    possible = [item for item in possible if item.written]
    plausible = [item for item in possible if _could_be_item(item, possible)]
    refuse_long_form(roles, [item.name for item in plausible])

    yes_no = [item for item in possible if item.is_yes_no]
    if _only_yes_no(yes_no, [item for item in plausible if not item.is_yes_no]):
        items = yes_no
        for item in possible:
            _refuse_nearly_yes_no(item, missing)
    else:
        items = [item for item in possible if item in plausible or item in yes_no]
        _refuse_unlike_items(items, missing)
    if not items:
        raise InputError(
            f"none of the columns {listing(table.rows)} holds a few answers that recur; "
            "name the items with --column items=A,B,C"
        )
    roles.taken["items"] = [item.name for item in items]
    if not table.named and roles.numeric():
        raise InputError(
            f"with no header, {listing(roles.numeric())} may be an id, a count or an item; "
            "give the places of the items, as in --column items=2,3,4"
        )
    if left := [item.name for item in plausible if item not in items]:
        roles.remarks.append(
            f"Only the yes/no columns are taken for items. To add {listing(left)}, "
            "name all the items with --column items=A,B,C."
        )
    return items


def _only_yes_no(yes_no: list[Item], others: list[Item]) -> bool:
    """Whether the items are the yes/no columns, and the few others describe the respondent."""
    # A column of nothing but 1 does not show that the items are yes/no, if others run 1, 2, 3.
    given = {each for item in others for each in item.written}
    telling = [item for item in yes_no if len(item.written) > 1 or item.written.keys() - given]
    questions = [item for item in others if not _is_background(item)]
    stems = {item.name.rstrip(digits) for item in telling}
    alike = len({frozenset(item.written) for item in questions}) < len(questions) or any(
        item.name.rstrip(digits) in stems and 0 not in item.yes_no for item in questions
    )
    return len(telling) > len(questions) and not alike


def _is_background(item: Item) -> bool:
    return bool(_BACKGROUND.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", item.name)))


def _could_be_item(item: Item, columns: list[Item]) -> bool:
    """Whether a column has few answers, which recur in it or in another, and are not dates."""
    written = item.written
    if len(written) > LIMITS["answers"] or all(map(_DATE.fullmatch, written.values())):
        return False
    answered = np.array([each in written for each in item.meanings])[item.codes].sum()
    return len(written) < answered or any(
        written.keys() <= other.written.keys() for other in columns if other is not item
    )


def _refuse_nearly_yes_no(item: Item, missing: Collection[Meaning]) -> None:
    """Beside yes/no items, a column with a few other answers is one with slips, or is not one."""
    others = item.written.keys() - item.yes_no.keys()
    total = item.times.total()
    mostly = 2 * sum(item.times[each] for each in item.yes_no) > total
    if others and item.yes_no and (mostly or (len(others) < 4 and len(item.written) < total)):
        if "" not in missing:
            answers.refuse_missing_codes(item)
        item.refuse(
            others,
            "but other items take only 0/1, yes/no or true/false; correct it, give "
            f"{item.as_missing(others)} if it means no answer, or name the items with "
            "--column items=A,B,C",
        )


def _refuse_unlike_items(items: list[Item], missing: Collection[Meaning]) -> None:
    """Items are plain when all are words or all are small codes, and none is named like an age."""

    def coded(item: Item) -> bool:
        return 2 * sum(item.times[each] for each in item.numbers) > item.times.total()

    def odd(item: Item) -> bool:
        if _is_background(item) or coded(item) != mostly_coded:
            return True
        if sum(other.written.keys() == item.written.keys() for other in items) > 1:
            return False
        if coded(item):
            if "" not in missing:
                answers.refuse_missing_codes(item)
            return any(value % 1 or abs(value) > LARGEST_CODE for value in item.numbers)
        free_text = max(len(text.split()) for text in item.written.values()) > LONGEST_ANSWER
        optional = 2 * item.times.total() < max(other.times.total() for other in items)
        return free_text or optional or len(item.written) > max(item.times.total() / 2, 3)

    mostly_coded = 2 * sum(map(coded, items)) >= len(items)
    if doubtful := [item.name for item in items if odd(item)]:
        raise InputError(
            f"cannot tell whether to take {listing(doubtful)} for "
            f"{'items' if len(doubtful) > 1 else 'an item'}; name all the items with "
            "--column items=A,B,C, and any frequencies with --column count=NAME"
        )
