"""What a workbook hides, and the cells whose formulas failed."""

import openpyxl
import pytest

import ppl_em


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, (state, rows) in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = state
            for row in rows:
                sheet.append(row if isinstance(row, list) else [row])
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?"])
@pytest.mark.parametrize(
    ("family", "cells"),
    [
        ("normal", ["value", 1.5, 2.5, 4]),
        ("normal", [1.5, 2.5, 4]),
        ("binomial", ["HH", "HT", "TT"]),
    ],
)
def test_an_error_is_named_wherever_it_stands(error, family, cells, workbook):
    for place in range(len(cells) - 3, len(cells) + 1):
        path = workbook(data=("visible", [*cells[:place], error, *cells[place:]]))
        with pytest.raises(ppl_em.InputError) as refusal:
            ppl_em.read(path, family)
        assert f"row {place + 1}" in str(refusal.value) and error in str(refusal.value)


def test_an_error_is_no_missing_answer_but_is_harmless_in_an_unused_column(workbook):
    answers = [["a", "b"], [1, 0], [0, "#VALUE!"], [1, 1]]
    with pytest.raises(ppl_em.InputError, match=r"row 3.*#VALUE!"):
        ppl_em.read(workbook(data=("visible", answers)), "latent-class")
    coins = [["heads", "flips", "odds"], [1, 4, 1 / 3], [4, 4, "#DIV/0!"]]
    assert ppl_em.read(workbook(data=("visible", coins))).observations == 2


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state, workbook):
    path = workbook(lookup=(state, [7, 8, 9]), data=("visible", [1.5, 2.5]))
    for sheet, values in [(None, [1.5, 2.5]), (1, [1.5, 2.5]), ("lookup", [7, 8, 9])]:
        assert ppl_em.read(path, "normal", sheet=sheet).values[:, 0].tolist() == values

    path = workbook(lookup=(state, [7, 8, 9]), cover=("visible", ["Read me"]))
    with pytest.raises(ppl_em.InputError, match=r"'lookup' \(hidden\).*--sheet"):
        ppl_em.read(path, "normal")


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("typed", [[], ["2,5"]])
def test_real_numbers_keep_their_value_whatever_the_decimal_mark(decimal, typed, workbook):
    path = workbook(data=("visible", ["value", 1.125, 9.125, 3, *typed]))
    data = ppl_em.read(path, "normal", decimal=decimal)
    expected = [1.125, 9.125, 3, *(2.5 for _ in typed)]
    assert data.by_observation()[:, 0].tolist() == data.rows["value"].tolist() == expected
