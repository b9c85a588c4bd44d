"""Which columns of a table are items, and their answers as numbers."""

import re
from string import digits

from ppl_em.data import answers
from ppl_em.data.answers import YES_NO, Item
from ppl_em.data.arrays import TOP
from ppl_em.data.long_form import refuse_long_form
from ppl_em.data.observations import Answers, Array, Data
from ppl_em.data.roles import listing
from ppl_em.data.spelling import DATE
from ppl_em.data.table import Table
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


def read_items(table: Table, like: Data | None) -> tuple[dict[str, Array], Answers]:
    """Each item's column of places among its answers, and those answers."""
    counts = table.numbers("count") if "count" in table else None
    if "items" in table:
        at_most("items", len(table.taken["items"]), _FEWER)
        items = [Item(table, name, counts) for name in table.taken["items"]]
    else:
        items = _find_items(table, counts)
        at_most("items", len(items), _FEWER)
    if like:
        names, found = like.columns, like.answers
    else:
        if not any(item.written for item in items):
            raise InputError(f"there are no answers to {listing(item.name for item in items)}")
        for item in items:
            answers.refuse_missing_codes(item)
        names, found = tuple(item.name for item in items), answers.find_answers(items)
        table.notes += [*answers.check_answers(items), *answers.describe(names, found)]
    scales = found or [YES_NO] * len(items)
    places = [item.places(scale) for item, scale in zip(items, scales, strict=True)]
    return dict(zip(names, places, strict=True)), found


def _find_items(table: Table, counts: Array | None) -> list[Item]:
    frequency = [] if table.called("m") else table.called("n")  # unless it comes after M
    possible = [
        Item(table, name, counts)
        for name in table.candidates()
        # Ids and measurements show themselves at the top, and are slow to read as answers.
        if name not in frequency and len(set(table.sample(name))) <= TOP / 2
    ]
    possible = [item for item in possible if item.written]
    plausible = [item for item in possible if _could_be_item(item, possible)]
    refuse_long_form(table, [item.name for item in plausible])

    yes_no = [item for item in possible if item.is_yes_no]
    if _only_yes_no(yes_no, [item for item in plausible if not item.is_yes_no]):
        items = yes_no
        for item in possible:
            _refuse_nearly_yes_no(item)
    else:
        items = [item for item in possible if item in plausible or item in yes_no]
        _refuse_unlike_items(items)
    if not items:
        raise InputError(
            f"none of the columns {listing(table.rows)} holds a few answers that recur; "
            "name the items with --column items=A,B,C"
        )
    table.taken["items"] = [item.name for item in items]
    if not table.named and table.numeric():
        raise InputError(
            f"with no header, {listing(table.numeric())} may be an id, a count or an item; "
            "give the places of the items, as in --column items=2,3,4"
        )
    if left := [item.name for item in plausible if item not in items]:
        table.notes.append(
            f"Only the yes/no columns are taken for items. To add {listing(left)}, "
            "name all the items with --column items=A,B,C."
        )
    return items


def _only_yes_no(yes_no: list[Item], others: list[Item]) -> bool:
    """Whether the items are the yes/no columns, and the few others describe the respondent."""
    # A column of nothing but 1 does not show that the items are yes/no, if others run 1, 2, 3.
    given = {each for item in others for each in item.written}
    telling = [item for item in yes_no if len(item.written) > 1 or item.answers - given]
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
    return len(written) < item.rows_with(written).sum() or any(
        item.answers <= other.answers for other in columns if other is not item
    )


def _refuse_nearly_yes_no(item: Item) -> None:
    """Beside yes/no items, a column with a few other answers is one with slips, or is not one."""
    few = len(item.others) < 4 and len(item.answers) < item.times.total()
    if item.others and item.yes_no and (few or item.mostly(item.yes_no)):
        answers.refuse_missing_codes(item)
        otherwise = "correct it, or name the items with --column items=A,B,C"
        item.refuse(item.others, "but other items take only 0/1, yes/no or true/false", otherwise)


def _refuse_unlike_items(items: list[Item]) -> None:
    """Items are plain when all are words or all are small codes, and none is named like an age."""

    def coded(item: Item) -> bool:
        return item.mostly(item.numbers)

    def odd(item: Item) -> bool:
        if _is_background(item) or coded(item) != mostly_coded:
            return True
        if sum(other.answers == item.answers for other in items) > 1:
            return False
        if coded(item):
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
