"""Which strategy?"""

import threading

from PySide6.QtCore import QPoint

import tensorplan as tp
from generators import many_records
from gui_user import LEFT, PATIENCE, RECORDS
from tensorplan_app.gui.state.job import wait_for_jobs
from tensorplan_app.pictures.geometry import TENSOR_COLOURS


def test_the_table_fills_row_by_row_from_another_thread(user, write, monkeypatch):
    threads, counts, compare, view = [], set(), tp.compare, user.space.strategies.view
    monkeypatch.setattr(tp, "compare", lambda *a, **k: threads.append(threading.current_thread()) or compare(*a, **k))
    user.session.results_changed.connect(lambda: counts.add(view.model().rowCount()))
    user.open(write(RECORDS))
    assert [thread is threading.main_thread() for thread in threads] == [False]
    assert counts == set(range(len(tp.strategy_names()) + 1))
    assert next(iter(user.rows(view).values()))[:2] == ["40 B", "optimal"]


def test_sorting_keeps_the_selection(user, write):
    user.open(write(RECORDS))
    user.choose("offsets/naive")
    view = user.space.strategies.view
    user.qtbot.mouseClick(view.horizontalHeader().viewport(), LEFT, pos=QPoint(20, 8))
    assert list(user.rows(view)) == sorted(tp.strategy_names())
    assert user.marked(view) == ["offsets/naive"]


def test_choosing_a_row_draws_its_plan_over_the_live_bytes(user, write):
    user.open(write(RECORDS))
    user.press("Esc")
    user.choose("offsets/naive")
    assert [user.colour_at(*place) for place in [(0, 4), (2.2, 34), (3, 52)]] == list(TENSOR_COLOURS[:3])
    assert user.colour_at(3, 4) not in TENSOR_COLOURS
    assert [user.colour_at(task, 28, user.canvas.live) == "#FFFFFF" for task in range(4)] == [False, False, True, True]
    user.choose("objects/greedy-by-size")
    assert [user.colour_at(*place) for place in [(0, -0.3), (1, 0.7), (3, -0.4)]] == list(TENSOR_COLOURS[:3])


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
    assert (
        user.rows(user.space.strategies.view)["offsets/skyline"][0] == "skipped: does not support 2d sizes, only bytes"
    )
    user.choose("offsets/skyline")
    assert "was skipped" in user.space.timeline.caption.text()
    assert not user.space.verify.button.isEnabled()


def test_each_pool_has_a_tab(user, write):
    user.open(write("id,first,last,size,pool\na,0,0,8,fast\nb,0,0,16,slow\n"))
    tabs = user.space.timeline.pools
    user.qtbot.mouseClick(tabs, LEFT, pos=tabs.tabRect(1).center())
    assert user.hover(0, 8).startswith("b\n")
    assert "needs 24 B" in user.headline()


def test_textures_are_lanes_named_by_their_extents(user, write):
    user.open(write("first,last,x,y\n0,0,4,6\n0,0,128,2\n"))
    assert user.canvas.main.left.tickStrings([0, 1], 1, 1) == ["4×6", "128×2"]


def test_a_search_is_watched_stopped_and_taken_up_again(start, write):
    records = many_records(1500, seed=1, longest=600)  # no search settles these
    rows = (
        f"{first},{last},{size}\n" for first, last, size in zip(records.first, records.last, records.sizes, strict=True)
    )
    user = start(time_limit=600)
    strip = user.space.strategies.search
    user.window.files.open(write("first,last,size\n" + "".join(rows)))
    history = lambda: [each.total for each in user.session.history]  # noqa: E731
    user.qtbot.waitUntil(lambda: len(set(history())) > 1, timeout=PATIENCE)
    assert (strip.isVisible(), strip.button.text()) == (True, "Stop")
    user.click(strip.button)
    stopped = history()
    assert (user.session.plan.strategy, user.session.plan.total) == ("offsets/search", stopped[-1])
    assert strip.button.text() == "Search Longer"
    user.click(strip.button)
    user.qtbot.waitUntil(lambda: len(history()) > len(stopped), timeout=PATIENCE)
    assert history() == sorted(history(), reverse=True)
    user.window.close()
    wait_for_jobs()
