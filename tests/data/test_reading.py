"""Files as people save and type them give the values that they meant."""

import io
import sys
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest

import ppl_em

TRIALS = Counter([(3, 3), (1, 3), (1, 3), (0, 3)])


@pytest.mark.parametrize(
    "text",
    [
        "heads,flips\n3,3\n1,3\n1,3\n0,3\n",
        "\ufeffHeads ; FLIPS\r\n3;3\r\n1,0;3\r\n1;3\r\n0;3",
        "successes\ttrials\r3.0\t3\r1\t3\r1\t3\r0\t3\r",
        "My coins of today\n\n heads   n\n 3  3\n 1  3\n 1  3\n 0  3\n",
        "Class 4, spring\n,,,\n,No. of heads,,tails\n,3,,0\n,1,,2\n,,,\n,1,,2\n,0,,3\n",
        "who,heads,flips\nAnn,3,3\nBo,1,3\nCy,1,3\nDi,0,3\nTotal,5,12\nSource: class\n",
        "heads,flips,freq\n0,3,1\n1,3,2\n2,3,0\n3,3,1\nTotal,,4\n",
        "Year,2020\nwho,heads,flips\n# 1,3,3\n# 2,1,3\n# 3,1,3\n# 4,0,3\n# the end\n",
        "H,T\n3,0\n1,2\n1,2\n0,3\n",
        "HHH\nhtt\nTTH\nTTT\n",
        "111\n001\n010\n000\n",
        "正正正\n正反反\n反正反\n反反反\n",
        "HHH HTT TTH TTT",
        "3/3\n1/3\n1/3\n0/3\n",
        "H H H\nH T T\nT T H\nT T T\n",
        "1,1,1\n1,0,0\n0,0,1\n0,0,0\n",
        "who,sequence\nAnn,H H H\nBo,H T T\nCy,T T H\nDi,T T T\n",
        "id,toss 1,toss 2,toss 3\n1,1,1,1\n2,1,0,0\n3,0,0,1\n4,0,0,0\n",
        "id,1,2,3\na,H,H,H\nb,H,T,T\nc,T,T,H\nd,T,T,T\n",
        "sequence,count\nHHH,1\nHTT,2\nTTT,1\n",
        "sequence,heads\nHHH,3\nHTT,1\nTHT,1\nTTT,0\n",
        '"heads" "flips"\n"1" 3 3\n"2" 1 3\n"3" 1 3\n"4" 0 3\n',
        '"heads","flips"\r\n"Ann",3,3\r\n"Bo",1,3\r\n"7",1,3\r\n"9",0,3\r\n',
        "heads\tflips\n1\t3\t3\n2\t1\t3\n3\t1\t3\n4\t0\t3\n",
        "  heads flips\n1     3     3\n2     1     3\n3     1     3\n4     0     3\n",
        '"x"\n"1" "HHH"\n"2" "HTT"\n"3" "TTH"\n"4" "TTT"\n',
        "正面次数,总次数\n3,3\n1,3\n1,3\n0,3\n",
        "正面次数,反面次数\n3,0\n1,2\n1,2\n0,3\n",
        "（正正正）、（正反反）、（反正反）、（反反反）。",
        "(H,H,H), (H,T,T), (T,T,H), (T,T,T)",
        "(HHH)\n(HTT)\n(TTH)\n(TTT)\n",
        "[[1, 1, 1],\n [1, 0, 0],\n [0, 0, 1],\n [0, 0, 0]]",
        "['HHH', 'HTT', 'TTH', 'TTT']",
    ],
)
def test_trials_of_three_flips(text, read_text, observed):
    assert observed(read_text(text)) == TRIALS


@pytest.mark.parametrize(
    "text",
    [
        "1,1,0,1",
        "1\n1\n0\n1\n",
        "H h t H\n",
        "My coin flips\n1 1 0 1\n",
        "heads\nheads\ntails\nheads\n",
        "heads\n1\n1\n0\n1\n",
        "flips\nH\nH\nT\nH\n",
        "正,正,反,正",
        "flip,result\n1,H\n2,H\n3,T\n4,H\n",
        ",landed\n0,1.0\n1,1.0\n2,0.0\n3,1.0\n",
        "outcome,count\nheads,3\ntails,1\n",
    ],
)
def test_single_flips(text, read_text, observed):
    assert observed(read_text(text)) == {(1, 1): 3, (0, 1): 1}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("3\n1\n1\n0\n", {"flips": 3}),
        ("3,1,1,0", {"flips": 3}),
        ("heads,n\n0,1\n1,2\n3,1\n", {"flips": 3}),
        ("3,3\n1,3\n1,3\n0,3\n", {"columns": {"heads": 1, "flips": "2"}}),
        ("dead,All\n3,3\n1,3\n1,3\n0,3\n", {"columns": {"heads": "dead", "flips": "all"}}),
        ("a,b,c,d\n1,1,1,0\n1,0,0,0\n0,1,0,1\n0,0,0,1\n", {"columns": {"sequence": "a,b,c"}}),
        ("heads,flips,count\n3,3,9\n1,3,9\n1,3,9\n0,3,9\n", {"columns": {"count": ""}}),
        ("0,1,2\n1,1,1\n1,0,0\n0,1,0\n0,0,0\n", {"header": True}),
    ],
)
def test_options_settle_the_reading(text, options, read_text, observed):
    assert observed(read_text(text, **options)) == TRIALS


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("speed\n1,5\n2\n-0,25\n", {}, [1.5, 2, -0.25]),
        ("speed\n1.234\n2.345\n", {}, [1.234, 2.345]),
        ("id;speed\n1;1.234,5\n2;2,5\n", {}, [1234.5, 2.5]),
        ('id,speed\n1,"1,234.5"\n2,2.5\n', {}, [1234.5, 2.5]),
        ("speed\n1 234\n12\n", {}, [1234, 12]),
        ("speed\n1,234\n2,345\n", {"decimal": ","}, [1.234, 2.345]),
        ("speed\n1,234\n2,345\n", {"decimal": "."}, [1234, 2345]),
        ("1,5\n2,5\n", {"separator": "none"}, [1.5, 2.5]),
        ('"x"\n"1" 100\n"2" 250\n', {}, [100, 250]),
        ("speed\n1 100\n2 250\n3 300\n", {}, [1100, 2250, 3300]),
        ("2020 data\n1.5\n2.5\n", {}, [1.5, 2.5]),
        ("1.5E+03 −2 .5", {}, [1500, -2, 0.5]),
    ],
)
def test_decimal_and_thousands_marks(text, options, values, read_text):
    data = read_text(text, "normal", **options)
    assert data.values[data.row_cells, 0].tolist() == values


def test_many_distinct_values_are_read_exactly_and_a_late_slip_is_named(read_text):
    values = [n / 7 for n in range(3000)]
    text = "value\n" + "".join(f"{value!r}\n" for value in values)
    assert read_text(text, "normal").values[:, 0].tolist() == values
    with pytest.raises(ppl_em.InputError, match="row 3002"):
        read_text(text + "1.5x\n", "normal")


def test_a_long_line_of_flips(read_text, observed):
    assert observed(read_text("1,1,0," * 2000 + "1")) == {(1, 1): 4001, (0, 1): 2000}


def test_poisson_exposure_defaults_to_one(read_text, observed):
    assert observed(read_text("id,count\n1,4\n2,0\n", "poisson")) == {(4, 1): 1, (0, 1): 1}
    assert observed(read_text("value,exposure\n4,2.5\n", "poisson")) == {(4, 2.5): 1}


def test_latent_class_keeps_missing_answers_and_leaves_out_ids(read_text, observed):
    data = read_text("id,a,b,age\n0,yes,NA,31\n1,FALSE,1,45\n1,,,22\n", "latent-class")
    assert data.columns == ("a", "b")
    assert observed(data) == {(1, None): 1, (0, 1): 1, (None, None): 1}


def test_rows_hold_numbers_and_notes_say_what_was_read(read_text):
    data = read_text("Trial log\nid,heads,flips\n007,3,4\n\n010,1,4\nTotal,4,8\n")
    assert data.rows.to_dict("list") == {
        "id": ["007", "010"],
        "heads": [3, 1],
        "flips": [4, 4],
    }
    assert data.values[data.row_cells].tolist() == [[3, 4], [1, 4]]
    assert data.source.notes == (
        "Read 2 rows.",
        "Columns used: 'heads' as heads; 'flips' as flips.",
        "Columns not used: 'id'.",
        "Skipped row 1: above the table.",
        "Skipped row 4: empty.",
        "Skipped row 6: a total, not an observation.",
    )


def test_labels_are_in_natural_order_and_blank_is_unknown(read_text):
    data = read_text("value,component\n1,10\n2,1.0\n3,\n4,2\n5,1\n6,b10\n7,b9\n", "normal")
    assert data.label_names == ("1", "2", "10", "b9", "b10")
    assert data.labels[data.row_cells].tolist() == [2, 0, -1, 1, 0, 4, 3]


def test_a_family_of_ones_own_names_its_layout(read_text):
    assert read_text("2\n5\n", SimpleNamespace(layout="poisson")).layout == "poisson"


def test_standard_input_and_text_streams(monkeypatch, observed):
    stdin = SimpleNamespace(buffer=io.BytesIO(b"H T H"))
    monkeypatch.setattr(sys, "stdin", stdin)
    assert observed(ppl_em.read("-")) == {(1, 1): 2, (0, 1): 1}
    assert not stdin.buffer.closed
    assert observed(ppl_em.read(io.StringIO("H\r\nT\r\n"))) == {(1, 1): 1, (0, 1): 1}


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for(encoding, tmp_path, observed):
    path = tmp_path / "flips.txt"
    path.write_text("正正反\n正反反\n", encoding=encoding)
    with pytest.raises(ppl_em.InputError, match="--encoding"):
        ppl_em.read(path)
    assert observed(ppl_em.read(path, encoding=encoding)) == {(2, 3): 1, (1, 3): 1}


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbooks(suffix, tmp_path, observed):
    path = tmp_path / f"coins.{suffix}"
    with pd.ExcelWriter(path) as book:
        good = pd.DataFrame({"heads": [3, 1, 1, 0], "flips": 3})
        good.to_excel(book, sheet_name="good", index=False, startrow=2, startcol=1)
        bad = pd.DataFrame({"heads": [3, 5], "flips": 3})
        bad.to_excel(book, sheet_name="bad", index=False, startrow=2)
    assert observed(ppl_em.read(path, sheet="good")) == TRIALS
    with pytest.raises(ppl_em.InputError, match="row 5: 5 heads"):
        ppl_em.read(path, sheet=2)
    with pytest.raises(ppl_em.InputError, match="--sheet"):
        ppl_em.read(path)


def test_a_total_under_many_distinct_ids_is_skipped(read_text):
    rows = "".join(f"{n:05},1,4\n" for n in range(1500))
    data = read_text(f"id,heads,flips\n{rows}\n TOTAL ,1500,6000\n")
    assert data.observations == 1500
    assert data.rows["id"].iloc[7] == "00007"


@pytest.mark.parametrize("text", ["1，1，0，1", "正、正、反、正", "[1, 1, 0, 1]", "H H T H."])
def test_a_typed_list_is_so_many_single_flips(text, read_text, observed):
    assert observed(read_text(text)) == {(1, 1): 3, (0, 1): 1}


def test_rows_hold_numbers_and_text_as_a_frame_would(read_text):
    text = "value;dose;name;card\n1,5;100;Ann;12345678901234567\n2,25;NA;;12345678901234568\n"
    rows = read_text(text, "normal").rows
    assert (rows["value"] * 60).tolist() == [90, 135]
    assert rows["dose"].mean() == 100 and rows["name"].isna().tolist() == [False, True]
    assert rows["card"].tolist() == ["12345678901234567", "12345678901234568"]
    assert (read_text("heads,flips\n1,1000000\n").rows["flips"] * 10**6).tolist() == [10**12]
    assert read_text("sequence\n110\n101\n").rows["sequence"].tolist() == ["110", "101"]
