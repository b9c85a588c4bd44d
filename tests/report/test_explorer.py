"""The explorer in a real browser."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import ppl_em

TRACES = "box => box.data.map(trace => [trace.x, trace.y])"


def test_the_controls(visit):
    """Three flips, from the start whose first step is known in fractions."""
    fit = ppl_em.fit_em(ppl_em.example("three-flips"), start="0.5,0.8,0.4")
    seen = visit(ppl_em.lesson(fit).explorer().page())
    seen.page.wait_for_selector(".now")
    # One page serves all four, because loading the plotting library is the slow part.
    a_step_moves_the_path_the_tables_and_the_bound_together(seen.page)
    play_runs_to_the_end_and_the_slider_goes_back(seen.page)
    a_start_is_picked_on_the_surface_or_from_the_list(seen.page)
    a_click_on_the_moving_point_keeps_the_run(seen.page)
    assert seen.console == seen.requests == []


def current_row(page):
    return page.locator(".now td").all_inner_texts()


def a_step_moves_the_path_the_tables_and_the_bound_together(explorer):
    ground, cut = explorer.locator(".chart").all()
    shares = explorer.locator(".shares td:nth-child(2)")
    assert shares.all_inner_texts() == [f"{4 / 7:.3f}", f"{8 / 9:.3f}"]
    assert explorer.get_by_role("button", name="Back").is_disabled()
    first_bound = cut.evaluate(TRACES)[1]

    explorer.get_by_role("button", name="Step").click()
    assert current_row(explorer)[:4] == ["1", *(f"{x:.4f}" for x in (128 / 189, 13 / 16, 43 / 61))]
    x, y = ground.evaluate(TRACES)[2]
    assert [*x, *y] == pytest.approx([0.8, 13 / 16, 0.4, 43 / 61], abs=1e-6)
    first, second = 128 * (13 / 16) ** 3, 61 * (43 / 61) ** 3
    assert shares.last.inner_text() == f"{first / (first + second):.3f}"
    assert cut.evaluate(TRACES)[1] != first_bound

    explorer.get_by_role("button", name="Back").click()
    assert cut.evaluate(TRACES)[1] == first_bound


def play_runs_to_the_end_and_the_slider_goes_back(explorer):
    explorer.clock.install()
    explorer.get_by_role("button", name="Play").click()
    explorer.get_by_role("button", name="Pause").click()
    paused = current_row(explorer)
    explorer.clock.run_for(2_000)
    assert current_row(explorer) == paused

    explorer.get_by_role("button", name="Play").click()
    explorer.clock.run_for(10_000)
    assert current_row(explorer)[2:4] == [f"{7 / 9:.4f}"] * 2
    assert "ends at the top" in explorer.get_by_role("status").inner_text()
    assert explorer.get_by_role("button", name="Step").is_disabled()
    explorer.get_by_role("slider").fill("2")
    assert current_row(explorer)[0] == "2"

    explorer.get_by_role("button", name="Step").focus()
    for _ in range(15):
        explorer.keyboard.press("Enter")
    assert "ends at the top" in explorer.get_by_role("status").inner_text()
    assert explorer.evaluate("document.activeElement.name") == "step"


def a_start_is_picked_on_the_surface_or_from_the_list(explorer):
    ground = explorer.locator(".chart").first
    x, y = ground.evaluate(TRACES)[1]
    ring = ground.locator(".scatterlayer .trace").first.locator(".point").nth(9).bounding_box()
    explorer.mouse.click(ring["x"] + 12, ring["y"] + 10)  # near it is enough
    assert explorer.locator("select").evaluate("list => list.selectedIndex") == 9
    assert current_row(explorer)[2:4] == [f"{x[9]:.4f}", f"{y[9]:.4f}"]
    explorer.locator("select").select_option(index=20)
    assert current_row(explorer)[2:4] == [f"{x[20]:.4f}", f"{y[20]:.4f}"]


def a_click_on_the_moving_point_keeps_the_run(explorer):
    explorer.get_by_role("button", name="Step").click()
    before = current_row(explorer)
    point = explorer.locator(".chart").first.locator(".scatterlayer .point").last.bounding_box()
    explorer.clock.run_for(1_000)
    explorer.mouse.click(point["x"] + 6, point["y"] + 6)
    assert current_row(explorer) == before
    assert explorer.locator("option").first.inner_text() == "p[1] = 0.8, p[2] = 0.4 (default)"


def test_the_status_line_holds_the_log_likelihood_on_a_phone(visit):
    fit = ppl_em.fit_em(ppl_em.example("three-flips"), start=[0.5, 0.8, 0.4])
    page = visit(ppl_em.lesson(fit).explorer().page(), width=390).page
    page.wait_for_selector(".now")
    status, by_hand = page.get_by_role("status"), np.log(0.288 * 0.336**2)
    assert f"Step 0: log-likelihood −{-by_hand:.4f}." in status.inner_text()
    assert status.bounding_box()["y"] + status.bounding_box()["height"] < 844
    assert "jumps" not in page.locator(".explorer").inner_text()


def test_a_notebook_leaves_room_between_equations(visit):
    step = ppl_em.worked_step(ppl_em.example("three-flips"))
    equations = visit(step._repr_html_()).page.locator("math[display=block]").all()
    boxes = [each.bounding_box() for each in equations]
    assert min(b["y"] - a["y"] - a["height"] for a, b in pairwise(boxes)) > 8


def test_the_whole_lesson_fits_a_phone_and_keeps_users_text_as_text(visit):
    labels = ["<b>x</b> $x$", "</script><i>y"]
    rows = pd.DataFrame({"heads": [1, 8, 4, 6], "flips": 10, "component": [*labels, None, None]})
    seen = visit(ppl_em.lesson(ppl_em.fit_em(rows)).page(), width=360)
    seen.unfold()
    page = seen.page
    page.wait_for_selector(".now")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for label in labels:
        assert f"p[{label}]" in page.locator(".steps th").all_inner_texts()
        assert f"p[{label}]" in page.locator(".explorer svg text").all_text_contents()
    assert page.locator("b, i:not(.key)").count() == 0
    assert seen.console == seen.requests == []
