"""Which columns of a table are items, and their answers as numbers."""

import re
from collections import Counter
from string import digits

from ppl_em.data.answers import YES_NO, Item
from ppl_em.data.long_form import refuse_long_form
from ppl_em.data.observations import Answers, Array, Data
from ppl_em.data.spelling import DATE, SPREADSHEET_ERROR, Meaning, listing, meaning, quoted
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, at_most

# Names of columns that describe a respondent or an interview more often than they ask something.
_BACKGROUND = re.compile(
    r"(?:.*[\W_]|.*[a-z](?=[A-Z]))?(?i:age|(?:sampl\w*|survey|p)?(?:weights?|wt|wgt)|sex|gender"
    r"|date|time|year|month|wave|group|class|cluster|site|region|country|name|comments?|notes?"
    r"|remarks?|feedback)(?:[\W_].*|(?<=[a-z])[A-Z].*)?"
)
_DATE = re.compile(rf"{DATE.pattern}|.*\b(?:19|20)\d\d")
MOST_SEEN = 100  # distinct cells at the top; ids and measurements have more, and are slow to read
LARGEST_CODE = 10  # rating scales seldom go higher
LONGEST_ANSWER = 8  # words; a longer one may be free text
RARE_SHARE, RARE_TIMES = 0.05, 5  # an answer that is given no more often may be a slip


def read_items(table: Table, like: Data | None) -> tuple[dict[str, Array], Answers]:
    """Each item's column of places among its answers, and those answers."""
    counts = table.whole_numbers("count", limit="observations") if "count" in table else None
    items = [Item(table, name, counts) for name in table.used("items")]
    items = items or _find_items(table, counts)
    at_most("items", len(items), "name fewer with --column items=A,B,C")
    if like:
        names, answers = like.columns, like.answers
    else:
        names = tuple(table.used("items"))
        if not any(item.answers for item in items):
            raise InputError(f"there are no answers to {listing(names)}")
        _refuse_slips(items)
        answers = _find_answers(items)
        table.notes += _describe(names, answers)
    scales = zip(names, items, answers or [YES_NO] * len(items), strict=True)
    return {name: item.places(scale) for name, item, scale in scales}, answers


def _find_items(table: Table, counts: Array | None) -> list[Item]:
    frequency = [] if table.called("m") else table.called("n")  # unless it comes after M
    possible = [
        item
        for name in table.candidates()
        if name not in frequency and len(set(table.sample(name))) <= MOST_SEEN
        if (item := Item(table, name, counts)).answers
    ]
    plausible = [item for item in possible if _could_be_item(item, possible)]
    refuse_long_form(table, [item.name for item in plausible])

    yes_no = [item for item in possible if not item.others]
    others = [item for item in plausible if item.others]
    if _only_yes_no(yes_no, others):
        items = yes_no
        for item in possible:
            _refuse_nearly_yes_no(item)
        if others:
            table.notes.append(
                "Only the yes/no columns are taken for items. To add others, "
                "name all the items with --column items=A,B,C."
            )
    else:
        items = [item for item in possible if item in yes_no + others]
        if doubtful := [item.name for item in items if _is_unlike(item, items)]:
            raise InputError(
                f"cannot tell whether to take {listing(doubtful)} for an item; name all the items "
                "with --column items=A,B,C, and any frequencies with --column count=NAME"
            )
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
    return items


def _could_be_item(item: Item, columns: list[Item]) -> bool:
    """Whether a column has few answers, which recur in it or in another, and are not dates."""
    if len(item.answers) > LIMITS["answers"] or all(map(_DATE.fullmatch, item.written.values())):
        return False
    rows = item.rows_with(item.answers).sum()
    return len(item.answers) < rows or sum(item.answers <= other.answers for other in columns) > 1


def _only_yes_no(yes_no: list[Item], others: list[Item]) -> bool:
    """Whether the items are the yes/no columns, and the few others describe the respondent."""
    # A column of nothing but 1 does not show that the items are yes/no, if others run 1, 2, 3.
    given = {each for item in others for each in item.answers}
    telling = [item for item in yes_no if len(item.answers) > 1 or item.answers - given]
    questions = [item for item in others if not _BACKGROUND.fullmatch(item.name)]
    stems = {item.name.rstrip(digits) for item in telling}
    alike = len({frozenset(item.answers) for item in questions}) < len(questions) or any(
        item.name.rstrip(digits) in stems and 0 not in item.answers for item in questions
    )
    return len(telling) > len(questions) and not alike


def _refuse_nearly_yes_no(item: Item) -> None:
    """Beside yes/no items, a column with a few other answers is one with slips, or is not one."""
    few = len(item.others) < 4 and len(item.answers) < item.total
    if item.yes_no and (few or item.mostly(item.yes_no)):
        item.refuse_missing_codes()
        otherwise = "correct it, or name the items with --column items=A,B,C"
        item.refuse(item.others, "but other items take only 0/1, yes/no or true/false", otherwise)


def _is_unlike(item: Item, items: list[Item]) -> bool:
    """Items are plain when all are words or all are small codes, and none is named like an age."""
    coded = 2 * sum(each.mostly(each.numbers) for each in items) >= len(items)
    if _BACKGROUND.fullmatch(item.name) or item.mostly(item.numbers) != coded:
        return True
    if sum(other.answers == item.answers for other in items) > 1:
        return False
    if coded:
        item.refuse_missing_codes()
        return any(value % 1 or abs(value) > LARGEST_CODE for value in item.numbers)
    free_text = any(len(text.split()) > LONGEST_ANSWER for text in item.written.values())
    optional = any(other.total > 2 * item.total for other in items)
    return free_text or optional or len(item.answers) > max(item.total / 2, 3)


def _refuse_slips(items: list[Item]) -> None:
    times = sum((item.times for item in items), Counter[Meaning]())
    for item in items:
        item.refuse_missing_codes()
        errors = [x for x, text in item.written.items() if re.fullmatch(SPREADSHEET_ERROR, text)]
        item.refuse(errors, "but an answer or a blank is needed")
        advice = f"leave {quoted(item.name)} out of --column items=A,B,C"
        at_most("answers", len(item.answers), advice)
        if getattr(item.column.dtype, "ordered", False):
            continue
        few = min(max(RARE_SHARE * item.total, 1), RARE_TIMES)
        if set(item.yes_no.values()) == {0, 1} and all(times[x] <= few for x in item.others):
            item.refuse(item.others, "but the item's other answers are yes or no")
        words = item.answers - item.numbers
        if item.numbers and all(times[x] <= few and x in item.others for x in words):
            item.refuse(words, "but the item's other answers are numbers")


def _find_answers(items: list[Item]) -> Answers:
    """Each item's answers in order, or none at all if every item is yes/no."""
    if not any(item.others for item in items):
        return ()
    scales = sorted({item.in_order() for item in items if len(item.answers) > 1})

    def answers(item: Item) -> tuple[str, ...]:
        # A lone 1 is yes beside 0/1, but the first answer beside 1/2.
        fitting = (each for each in scales if item.answers.issubset(map(meaning, each)))
        return min(fitting if len(item.answers) == 1 else (), key=len, default=item.in_order())

    return tuple(map(answers, items))


def _describe(names: tuple[str, ...], answers: Answers) -> list[str]:
    """A sentence for each set of answers, naming the items that have it."""
    notes = []
    for scale in dict.fromkeys(answers):
        items = listing(name for name, own in zip(names, answers, strict=True) if own == scale)
        notes.append(f"Answers of {items}: {', '.join(map(quoted, scale))}.")
    if max(map(len, answers), default=0) == 2:
        notes.append("The second answer counts as yes.")
    return notes
