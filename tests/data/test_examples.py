import pytest

import ppl_em

# Family, observations and the sum of the first column, from the published tables.
PUBLISHED = {
    "three-coins": ("binomial", 10, 6),
    "three-flips": ("binomial", 3, 7),
    "do-batzoglou": ("binomial", 5, 33),
    "collins": ("binomial", 5, 9),
    "saxony": ("binomial", 6115, 38100),
    "weldon": ("binomial", 26306, 106602 - 4),  # four elevens are listed as tens
    "betablocker": ("binomial", 44, 985 + 826),  # deaths among the controls and the treated
    "london-deaths": ("poisson", 1096, 2364),
    "galaxies": ("normal", 82, 1707.91),
    "faithful": ("normal", 272, 948.677),
    "gss82": ("latent-class", 1202, 919 + 2 * 179),  # 919 say Good, and 179 Waste of time
    "carcinoma": ("latent-class", 118, 66),
}


@pytest.mark.parametrize("name", ppl_em.EXAMPLES)
def test_examples_match_their_publications(name):
    layout, observations, total = PUBLISHED[name]
    data = ppl_em.example(name)
    assert (data.layout, data.observations) == (layout, observations)
    assert data.counts @ data.values[:, 0] == pytest.approx(total)


def test_an_unknown_name_lists_the_examples():
    with pytest.raises(ppl_em.InputError, match="saxony"):
        ppl_em.example("saxonia")


@pytest.mark.parametrize(
    ("typed", "trials"),
    [
        ("HHT", [[1, 1], [1, 1], [0, 1]]),
        ("1,0,1", [[1, 1], [0, 1], [1, 1]]),
        ("110", [[1, 1], [1, 1], [0, 1]]),
        ("HHH,hth, T", [[3, 3], [2, 3], [0, 1]]),
        ("11,10", [[2, 2], [1, 2]]),
        ("正正反，反反反", [[2, 3], [0, 3]]),
        ("HT" * 200, [[1, 1], [0, 1]] * 200),  # too long for a file's name
    ],
    ids=range(7),
)
def test_flips_can_be_typed(typed, trials, run):
    assert ppl_em.as_data(typed).by_observation().tolist() == trials
    assert f"fitted to {len(trials)} trials" in run("em", typed)[1]


@pytest.mark.parametrize("name", ["HHT", "saxony"])
def test_a_file_comes_before_typed_flips_and_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("heads,flips\n4,9\n")
    assert ppl_em.as_data(name).by_observation().tolist() == [[4, 9]]


def test_an_examples_name_brings_its_family_and_its_covariates():
    assert ppl_em.fit_em("gss82").log_likelihood == pytest.approx(-2783.26801)  # poLCA's manual
    fit = ppl_em.fit_em("betablocker", group="center", shared="treatment")
    assert fit.log_likelihood == pytest.approx(-181.330823)
