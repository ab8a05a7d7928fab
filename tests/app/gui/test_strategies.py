"""Which strategy?"""

import threading
from dataclasses import replace

import pytest

import tensorplan as tp
from generators import many_records
from gui_user import LEFT, PATIENCE, RECORDS
from tensorplan_app.gui.state.job import wait_for_jobs
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_resources import EXAMPLES


def test_the_table_fills_row_by_row_from_another_thread(user, write, monkeypatch):
    threads, counts, compare = [], set(), tp.compare
    monkeypatch.setattr(tp, "compare", lambda *a, **k: threads.append(threading.current_thread()) or compare(*a, **k))
    user.session.results_changed.connect(lambda: counts.add(len(user.strategies())))
    user.open(write(RECORDS))
    assert [thread is threading.main_thread() for thread in threads] == [False]
    assert counts == set(range(len(tp.strategy_names()) + 1))
    assert next(iter(user.strategies().values()))[1:3] == ["40 B", "optimal"]


def test_strategies_are_grouped_and_explained_and_the_stock_one_is_marked(start):
    user = start(target="micro")
    user.open(EXAMPLES[0])
    panel = user.space.strategies
    assert panel.items["objects/naive"].parent().text(0).startswith("Shared objects: at least")
    assert panel.items["offsets/naive"].parent().text(0).startswith("Offsets in one block: at least")
    assert [name for name, cells in user.strategies().items() if "stock" in cells[0]] == [
        each.strategy for each in user.session.outcomes if each.is_runtime
    ]
    notes = set()
    for strategy in ("offsets/naive", "offsets/skyline", "objects/greedy-by-size"):
        user.choose(strategy)
        notes.add(panel.note.text())
    assert len(notes - {""}) == 3


def test_a_strategy_that_ran_out_of_time_can_be_run(start, write):
    records = many_records(1500, seed=1, longest=600)
    rows = map("{},{},{}\n".format, records.first, records.last, records.sizes)
    user = start(time_limit=0)
    user.open(write("first,last,size\n" + "".join(rows)))
    late = next(name for name, cells in user.strategies().items() if cells[1] == "out of time" and "search" not in name)
    user.choose(late)
    user.click(user.space.strategies.run_button)
    user.wait()
    assert (user.session.plan.strategy, user.space.strategies.run_button.isVisible()) == (late, False)


def test_plans_of_one_kind_count_their_gaps_from_one_bound(start):
    user = start(device="adreno-650", storage="texture-3d")
    user.open(EXAMPLES[1])
    plans = [each.plan for each in user.session.outcomes if each.plan]
    assert any(each.is_runtime for each in user.session.outcomes)
    assert len({plan.lower_bound for plan in plans}) == 1


def test_choosing_a_row_draws_its_plan_over_the_live_bytes(user, write):
    user.open(write(RECORDS))
    user.press("Esc")
    user.choose("offsets/naive")
    assert [user.colour_at(*place) for place in [(0, 4), (2.2, 34), (3, 52)]] == list(TENSOR_COLOURS[:3])
    assert user.colour_at(3, 4) not in TENSOR_COLOURS
    assert [user.colour_at(task, 28, user.canvas.live) == "#FFFFFF" for task in range(4)] == [False, False, True, True]
    user.choose("objects/greedy-by-size")
    assert [user.colour_at(*place) for place in [(0, 0.1), (1.3, 0.82), (3, 0.1)]] == list(TENSOR_COLOURS[:3])


def test_two_plans_share_their_axes_and_colours(user, write):
    user.open(write(RECORDS))
    user.pick(user.space.timeline.rivals, "offsets/naive")
    main, rival = user.canvas.main, user.canvas.rival
    assert user.colour_at(3.3, 4) == user.colour_at(3.3, 52, rival) == TENSOR_COLOURS[2]
    assert min(main.height(), rival.height()) > user.canvas.height() / 4
    whole = main.viewRange()
    user.press("W")
    assert whole != main.viewRange()
    for own, other in zip(main.viewRange(), rival.viewRange(), strict=True):
        assert max(abs(one - two) for one, two in zip(own, other, strict=True)) < 1e-6
    user.pick(user.space.timeline.rivals, "One plan")
    assert not rival.isVisible()
    assert main.height() > user.canvas.height() / 2


def test_a_skipped_strategy_says_why_and_cannot_be_verified(user, write):
    user.open(write("first,last,x,y\n0,0,4,4\n"))
    folded = user.space.strategies.items["offsets/skyline"].parent()
    assert (folded.text(0).startswith("Do not apply"), folded.isExpanded()) == (True, False)
    folded.setExpanded(True)
    user.choose("offsets/skyline")
    assert "Does not support 2d sizes, only bytes" in user.space.strategies.note.text()
    assert "was skipped" in user.space.timeline.caption.text()
    assert not user.space.verify.button.isEnabled()


def test_each_pool_has_a_tab(user, write):
    user.open(write("id,first,last,size,pool\na,0,0,8,fast\nb,0,0,16,slow\n"))
    tabs = user.space.timeline.pools
    assert user.hover(0, 4).startswith("b\n")  # the largest opens first
    user.qtbot.mouseClick(tabs, LEFT, pos=tabs.tabRect(0).center())
    assert user.hover(0, 4).startswith("a\n")
    assert "needs 24 B" in user.headline()


def test_textures_are_lanes_named_by_their_extents(user, write):
    user.open(write("first,last,x,y\n0,0,4,6\n0,0,128,2\n"))
    assert user.canvas.main.left.tickStrings([0.01, 0.99], 1, 1) == ["4×6", "128×2"]


@pytest.fixture
def unsettled(write):
    """Records that no search settles."""
    records = many_records(1500, seed=1, longest=600)
    rows = (
        f"{first},{last},{size}\n" for first, last, size in zip(records.first, records.last, records.sizes, strict=True)
    )
    return write("first,last,size\n" + "".join(rows))


def test_the_plan_shown_is_the_one_judged_wherever_a_search_might_be_stopped(start, unsettled):
    user, shown = start(time_limit=600), set()
    session = user.session

    def note_totals():
        if session.comparison:
            shown.add((session.plan.total, session.comparison.total))

    session.results_changed.connect(note_totals)
    user.window.files.open(unsettled)
    user.qtbot.waitUntil(lambda: len(shown) > 2, timeout=PATIENCE)
    assert [(planned, judged) for planned, judged in shown if planned != judged] == []


def test_a_search_is_watched_stopped_and_taken_up_again(start, unsettled):
    user = start(time_limit=600)
    strip = user.space.strategies.search
    user.window.files.open(unsettled)
    history = lambda: [each.total for each in user.session.history]  # noqa: E731
    user.qtbot.waitUntil(lambda: len(set(history())) > 1, timeout=PATIENCE)
    user.space.reveal("Strategies")
    assert (strip.isVisible(), strip.button.text()) == (True, "Stop")
    user.click(strip.button)
    stopped = history()
    assert (user.session.plan.strategy, user.session.plan.total) == ("offsets/search", stopped[-1])
    assert strip.button.text() == "Search Longer"
    user.click(strip.button)
    user.qtbot.waitUntil(lambda: len(history()) > len(stopped), timeout=PATIENCE)
    assert history() == sorted(history(), reverse=True)
    user.click(strip.button)
    best = user.session.plan.total
    user.session.settings = replace(user.session.settings, time_limit=0)
    user.type(user.window.controls.fields["budget"], str(best))
    assert (user.session.comparison.total <= best, " fits in " in user.headline()) == (True, True)
    user.window.close()
    wait_for_jobs()
