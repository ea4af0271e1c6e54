"""The HTML page, in headless Chromium. Each test leaves a screenshot, page.png, in its folder."""

import random
import re
from pathlib import Path

import pytest

from profiles import FORMAT_1, HOSTILE, MS, report, save, server, table, timed
from support import build, need_module, pidprof, running, wait_until
from timelines import phases, save_timeline


class Page:
    def __init__(self, browser):
        self.browser, self.script = browser, browser.execute_script

    def open(self, *arguments, scheme="light"):
        report("-o", "p.html", *arguments)
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.get(Path("p.html").absolute().as_uri())

    def visit(self, address):
        """Loads it anew, even if it differs from the present one only after the #."""
        self.browser.get("about:blank")
        self.browser.get(address)

    def press(self, *keys):
        """Text, or the names of keys in capitals."""
        names = need_module("selenium.webdriver").Keys
        self.browser.switch_to.active_element.send_keys(*(getattr(names, key, key) for key in keys))

    def matched(self):
        wait_until(lambda: not self.script("return searcher.isBusy"), "the search")
        return self["#matched"].text

    def search(self, text):
        self.script("$('search').select(); $('search').focus()")
        self.browser.execute_cdp_cmd("Input.insertText", {"text": text})
        return self.matched()

    def drag(self, start, end):
        """Between two shares of the strip's width."""
        track = self["#track"].rect
        actions = need_module("selenium.webdriver").ActionChains(self.browser, duration=0)
        mouse, y = actions.w3c_actions.pointer_action, track["y"] + 24
        mouse.move_to_location(round(track["x"] + start * track["width"]), y).pointer_down()
        mouse.move_to_location(round(track["x"] + end * track["width"]), y).pointer_up()
        actions.perform()

    def select(self, start, end, by="cpu"):
        self.script("location.hash = arguments[0]", f"by={by}&time={start}-{end}")
        wait_until(lambda: self.script("return view.time?.[0] === Math.round(1e6 * arguments[0]) &&"
                                       "columns[view.column].word === arguments[1]", start, by), "the selection")

    def cumulative(self):
        return {name: value for name, value in
                self.script("return nodes.map((node, id) => [node.name, state.byNode.cumulative[id]])") if value}

    def shown(self):
        """The controls, and what is under them."""
        controls = self.script("return [...document.querySelectorAll('input, select')]"
                               ".map(control => control.type === 'checkbox' ? control.checked : control.value)")
        return controls, self.level(1), self.level(2), self.rows(), self.matched()

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def choose(self, selector, text):
        self[selector].find_element("xpath", f"option[starts-with(., '{text}')]").click()

    def level(self, depth):
        """The boxes in one line of the flame graph, each with its percentage of the width."""
        return dict(self.script("return state.boxes.filter(box => box.depth === arguments[0])"
                                ".map(box => [nameOf(box), Math.round(100 * box.width / state.boxes[0].width)])",
                                depth))

    def corner(self, name):
        """A point in the first box of this name, clear of its text."""
        return self.script("const box = state.boxes.find(box => nameOf(box) === arguments[0]);"
                           "return [Math.ceil(box.x) + 1, box.depth * ROW_HEIGHT + 1]", name)

    def point_at(self, name, click=False):
        (x, y), canvas = self.corner(name), self["#flame"].rect
        actions = need_module("selenium.webdriver").ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(canvas["x"] + x + 2, canvas["y"] + y + 6)
        (actions.click() if click else actions).perform()

    def colour(self, name):
        return self.script("return [...$('flame').getContext('2d').getImageData(...arguments, 1, 1).data]",
                           *self.corner(name))[:3]

    def rows(self):
        return self.script("return [...$('rows').rows].map(row =>"
                           "[row.cells[0], row.cells[1], row.querySelector('.name')].map(cell => cell.textContent))")

    def names(self):
        return [row[-1] for row in self.rows()]


@pytest.fixture
def page(browser):
    yield Page(browser)
    browser.save_screenshot("page.png")
    assert not browser.get_log("browser")


def test_the_page_is_one_file(page):
    page.open(FORMAT_1)
    assert page.browser.title.startswith("./split") and page.level(5) == {"fifth": 25, "half": 56, "three_tenths": 19}
    assert not re.search(r"https?:|\b(src|href)=|url\(", Path("p.html").read_text())


def test_zoom(page):
    page.open(server())
    assert page.level(3) == {"parse": 50, "render": 25}
    page.point_at("render")
    wait_until(lambda: re.match(r"250 ms \(25.0%\)\s+render\s+app.c:1", page["#status"].text), "the status line")
    page.point_at("render", click=True)
    assert page.level(3) == {"render": 100} and page.level(4) == {"walk": 60}
    page["#reset"].click()
    assert page.level(1) == {"main": 75, "work": 25} and not page["#reset"].is_enabled()


def test_search(page):
    page.open(server())
    plain = page.colour("lex"), page.colour("serve")
    page["body"].send_keys("/")
    page.browser.switch_to.active_element.send_keys("lex|pars")
    assert page.matched() == "650 ms (65.0%)" and page.names() == ["parse", "lex"]
    assert page.colour("lex") != plain[0] and page.colour("serve") == plain[1]
    page["#search"].send_keys("(")
    assert not page.names()
    page["#search"].send_keys(need_module("selenium.webdriver").Keys.ESCAPE)
    assert page.colour("lex") == plain[0]
    page["#rows tr:nth-child(3)"].click()
    assert page.matched() == "500 ms (50.0%)"


def test_invert(page):
    page.open(server())
    page["#invert"].click()
    assert page.level(1) == {"lex": 35, "parse": 30, "compress": 25, "render": 10}


def test_column_and_thread(page):
    page.open(server())
    page.choose("#column", "wall")
    assert page.level(1) == {"doze": 67, "main": 25, "work": 8} and page.rows()[0][0] == "2.00 s66.7%"
    page.choose("#thread", "worker")
    assert page.level(1) == {"work": 100} and sorted(page.names()) == ["compress", "work"]
    page.choose("#thread", "dozer")
    page.choose("#column", "CPU")
    assert not page.level(1) and not page.names()
    assert page["#empty"].text == "dozer (thread 3 of 1) has no CPU time. Choose another value or thread."


def test_sort(page):
    page.open(server())
    assert page.names()[:3] == ["main", "serve", "parse"]
    page["[data-sort=self]"].click()
    assert page.names()[:3] == ["lex", "parse", "compress"]
    page["[data-sort=name]"].click()
    assert page.names() == sorted(page.names())
    page["[data-sort=name]"].click()
    assert page.names() == sorted(page.names(), reverse=True)


def test_colours_are_stable_and_follow_the_theme(page):
    page.open(save("other.pb.gz", [timed("other;parse", 100)]))
    light = page.colour("parse")
    page.open(server(), scheme="dark")
    assert sum(page.colour("parse")) < sum(light) / 2
    page["#theme"].click()
    assert page.colour("parse") == light
    page["#theme"].click()
    assert page["body"].value_of_css_property("background-color") == "rgba(22, 24, 28, 1)"


def test_hostile_names_stay_text(page):
    page.open(save("p.pb.gz", [timed(["main", name], 100, name, tid) for tid, name in enumerate(HOSTILE, 1)],
                   comments=[f"pidprof.command={HOSTILE[0]}", HOSTILE[1]]))
    assert set(page.names()) >= {name for name in HOSTILE if name.isprintable()}
    page.point_at(HOSTILE[1], click=True)
    assert page.browser.title.startswith(HOSTILE[0]) and page.level(2) == {HOSTILE[1]: 100}
    assert page.script("return !window.broken && !document.images.length && document.scripts.length === 2")


def test_a_difference(page):
    page.open("--base", server("old.pb.gz"), server(parse=600, render=0))
    assert page.rows()[0] == ["+300 ms30.0%500 ms \u2192 800 ms", "+300 ms30.0%300 ms \u2192 600 ms", "parse"]
    assert page.names() == ["parse", "main", "serve", "render"]
    grew, shrank = (page[f"#rows tr:{which}-child td"].value_of_css_property("background-image").split(")")[0]
                    for which in ("first", "last"))
    assert grew != shrank
    (red, green, _), (less_red, more_green, _) = page.colour("parse"), page.colour("render")
    assert red > green and less_red < more_green and len(set(page.colour("compress"))) == 1


def test_a_difference_between_runs_matches_stacks_across_thread_ids(page):
    old = save("old.pb.gz", [timed("main;gone", 200, tid=1), timed("main;same", 500, tid=1)])
    page.open("--base", old, save("new.pb.gz", [timed("main;same", 500, tid=2), timed("main;new", 300, tid=2)]))
    assert page.level(2) == {"gone": 20, "new": 30, "same": 50}


def test_signed_figures_fit_their_cells(page):
    page.open("--base", save("old.pb.gz", [timed("gone", 88)]), save("new.pb.gz", [timed("new", 88)]))
    assert page.script("return [...document.querySelectorAll('td')].every(td => td.scrollWidth <= td.clientWidth)")


def test_no_samples(page):
    page.open(save("none.pb.gz", []))
    assert page.level(0) == {"all": 100} and not page.names() and page["#empty"].text == "The profile has no samples."
    page.open("--focus", "absent", phases())
    assert page["#empty"].text == "The filter keeps no samples."


def test_back_forward_reload_and_a_link_give_the_whole_view(page):
    page.open(phases())
    steps = [lambda: page.choose("#column", "wall"), lambda: page.choose("#thread", "main"),
             lambda: page.drag(0.3, 0.9), lambda: page["#invert"].click(), lambda: page.point_at("stall", click=True),
             lambda: page["[data-sort=self]"].click(), lambda: page["#search"].send_keys("al|&")]
    seen = [page.shown()]
    for step in steps:
        step()
        page.matched()
        seen.append(page.shown())
        assert seen[-1] != seen[-2]
    for earlier in reversed(seen[:-1]):
        page.browser.back()
        wait_until(lambda: page.shown() == earlier, "the view before")
    for later in seen[1:]:
        page.browser.forward()
        wait_until(lambda: page.shown() == later, "the view after")
    link = page.browser.current_url
    for come_back in page.browser.refresh, lambda: (page.browser.get("about:blank"), page.browser.back()), \
            lambda: page.visit(link):
        come_back()
        page.matched()
        assert page.shown() == seen[-1]
    page.visit(link.split("#")[0] + "#by=x&thread=99&zoom=-1.x.999&time=5-1&strip=x&sort=constructor&scale=1")
    assert page.shown() == seen[0]


def test_the_keyboard_reaches_boxes_and_rows(page):
    page.open(server())
    page["#theme"].send_keys("\t")
    page.press("DOWN", "DOWN", "DOWN", "RIGHT")
    assert re.match(r"250 ms \(25.0%\)\s+render\s+app.c:1", page["#status"].text)
    page.press("ENTER")
    assert page.level(3) == {"render": 100}
    page.press("\t\t\t\t")
    page.press("DOWN", "DOWN")
    assert re.match(r"500 ms \(50.0%\), self 300 ms \(30.0%\)\s+parse\s+app.c:1", page["#status"].text)
    page.press("ENTER")
    assert page.matched() == "500 ms (50.0%)" and page.names() == ["parse"]
    page.press("/")
    page.press("ESCAPE")
    assert page.matched() == "" and page.level(3) == {"render": 100}
    page["#flame"].send_keys(need_module("selenium.webdriver").Keys.ESCAPE)
    assert page.level(3) == {"parse": 50, "render": 25}


def test_search_sees_files_and_modules_and_tells_of_bad_patterns(page):
    page.open(FORMAT_1)
    assert page.search("module:split").endswith("(100.0%)") and "_start" in page.names()
    assert page.search("target.h") and page.names() == ["burn"]
    page.open(save("p.pb.gz", [timed("main;app", 100), timed("main;operator++", 300), timed("a" * 60, 600)]))
    assert page.search("APP") == page.search(r"file:app\.c$") == "1.00 s (100.0%)"
    assert page.search("name:app") == "100 ms (10.0%)"
    assert page.search("absent") == "No function, file or module matches" and page["#no-rows"].text
    assert page.search("main(") == "Not a valid pattern: unterminated group"
    assert page.search("tor++") == "Not a valid pattern: nothing to repeat. As plain text: 300 ms (30.0%)"
    assert page.search(r"(\w+)+x$") == "This pattern takes too long; simplify it"
    assert page.search("^ma.n") == "400 ms (40.0%)"


def test_the_footer_follows_the_value_and_the_thread(page):
    page.open(server())
    page["#flame"].send_keys(need_module("selenium.webdriver").Keys.DOWN)
    assert re.match(r"750 ms \(75.0%\)\s+main", page["#status"].text)
    page.script("change({ column: 2 })")
    assert re.match(r"750 ms \(25.0%\)\s+main", page["#status"].text)
    page.point_at("all")
    wait_until(lambda: page["#status"].text.startswith("3.00 s"), "the status line")
    page.choose("#thread", "worker")
    assert page["#status"].text.startswith("250 ms (100.0%)")


def test_the_table_has_whole_names_and_files_in_the_order_asked_for(page):
    name = "django.core.handlers.base.BaseHandler._get_response_with_a_very_long_name"
    page.open("--sort", "self", save("p.pb.gz", [timed(["main", name], 100)]))
    assert page.names() == [name, "main"] and page["#rows .place"].text == "app.c:1"
    assert page.script("return [...document.querySelectorAll('.name')].every(name =>"
                       "name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight)")


def test_a_difference_pairs_threads_and_scales_by_duration(page):
    old = save("old.pb.gz", [timed("main;same", 200, tid=1), timed("work", 100, "worker", 2)])
    new = [timed("main;same", 400, tid=7), timed("work", 300, "worker", 8), timed("log", 50, "logger", 9)]
    page.open("--base", old, save("new.pb.gz", new, seconds=2))
    assert page["#thread"].text.split("\n") == ["All threads", "main (1 before, 1 after)",
                                                "worker (1 before, 1 after)", "logger (new)"]
    assert "the base lasted 1.00 s and this profile 2.00 s; figures are not scaled" in page["#notes .warning"].text
    page["#scale"].click()
    assert page.cumulative() == {"work": 100 * MS, "log": 50 * MS}
    assert "multiplied by 2.00" in page["#notes"].text and "not scaled" not in page["#notes"].text
    page.choose("#thread", "worker")
    assert page.rows() == [["+100 ms50.0%200 ms \u2192 300 ms"] * 2 + ["work"]]


def test_no_axis_no_strip(page):
    page.open(server())
    assert not page["#timeline"].is_displayed() and not page["#scale"].is_displayed()


def test_dragging_selects_a_time(page):
    page.open(phases())
    assert page["#lane-names"].text.split("\n") == ["All threads", "main (thread 1 of 1)", "worker (thread 2 of 1)"]
    worker = page.script("const lanes = $('lanes'), pen = lanes.getContext('2d'); return [0.1, 0.9].map(x =>"
                         "[...pen.getImageData(x * lanes.width, 2.5 * LANE_HEIGHT, 1, 1).data].slice(0, 3))")
    assert worker == [[0xec, 0xef, 0xf2], [0xe0, 0x8a, 0x3c]]
    page.drag(0.58, 0.42)
    assert page.level(2) == {"stall": 100} and page.names() == ["main", "stall"]
    start, end = re.search(r"--from (\S+) --to ([\d.]+s)", page["#time-notes"].text).groups()
    assert page.cumulative() == cumulative_in_report("--from", start, "--to", end, "phases.pb.gz")
    page["#magnify"].click()
    page.drag(0.25, 0.75)
    assert page.cumulative()["stall"] == pytest.approx(80 * MS, abs=2 * MS)
    page["#all-time"].click()
    assert page.cumulative()["stall"] == 200 * MS


def test_the_keyboard_selects_a_time(page):
    page.open(phases())
    page["#theme"].send_keys("\t")
    page.press("RIGHT", "RIGHT")
    page.press("SHIFT", "RIGHT")
    assert page.cumulative() == {"main": 100 * MS, "parse": 100 * MS}
    assert page.browser.current_url.endswith("#time=0.05-0.15")
    page.press("ESCAPE")
    assert page.cumulative()["main"] == 1000 * MS
    page["#to"].send_keys("\b0.45\n")
    assert page.cumulative() == {"main": 450 * MS, "parse": 400 * MS, "stall": 50 * MS}


def cumulative_in_report(*arguments, by="cpu"):
    rows = table("--by", "cpu", *arguments).values()
    key = next(key for key in next(iter(rows)) if "cumulative" in key and by in key)
    return {row["name"]: int(row[key]) for row in rows if int(row[key])}


def test_a_selection_has_the_figures_of_from_and_to(page):
    with running(build("split.c")) as target:
        pidprof("-d", "0.5", "-r", "500", "-o", "real.pb.gz", target.pid)
    for saved in "real.pb.gz", phases("coarse.pb.gz", resolution_us=5000), phases(unplaced=[timed("task", 500)]):
        page.open("--by", "cpu", saved)
        for by in "cpu", "wall", "samples":
            page.select(0.1234, 0.4321, by)
            assert page.cumulative() == cumulative_in_report("--from", "0.1234s", "--to", "0.4321s", saved, by=by)
        notes = page["#time-notes"].text
        assert ("The capture kept one stack of each thread for each 5.00 ms" in notes) == (saved == "coarse.pb.gz")
    assert "20% has no place in time" in notes


def test_a_selection_does_not_depend_on_the_order_of_the_saved_spans(page):
    saved = FORMAT_1.with_name("time-axis.pb.gz")
    page.open("--by", "cpu", saved)
    page.select(0.4, 1, "wall")
    assert page.cumulative() == cumulative_in_report("--from", "0.4s", "--to", "1s", saved, by="wall")


def test_the_times_of_a_part_are_said_to_be_its_own(page):
    page.open("--from", "0.3s", phases())
    page.drag(0.2, 0.6)
    assert "on this part" in page["#time-notes"].text


def test_what_is_gone_is_zero_in_a_scaled_difference(page):
    old = save("old.pb.gz", [(["gone"], [1, 1001, 1001])], seconds=2)
    page.open("--base", old, save("new.pb.gz", [timed("new", 1)], seconds=3))
    page["#scale"].click()
    assert [row[0].split(" \u2192 ")[1] for row in page.rows() if row[-1] == "gone"] == ["0"]


def test_200000_stacks(page):
    chance = random.Random(1)
    stacks = [["main", *(f"step{depth}_{digit}" for depth, digit in enumerate(f"{number // 2:05}")),
               *(f"helper{chance.randrange(2000)}" for _ in range(4)), f"helper{number % 2}"]
              for number in range(200_000)]
    # Each stack runs for 1 ms, and half of them once more, which makes more spans than a page holds.
    page.open(save_timeline("large.pb.gz", [(stack, [1 + (at % 2)]) for at, stack in enumerate(stacks)],
                            [(1000 * at, 1000, 1000, sample) for at, sample in
                             enumerate([*range(200_000), *range(1, 200_000, 2)])],
                            columns=[("samples", "count")], seconds=300))
    assert page.script("return stacks.length") == 200_000 and len(page.level(2)) == 10
    # A redraw costs what is visible, and not what is in the profile. Counting is steadier than timing.
    assert page.script("return state.boxes.length") < 10_000 and len(page.rows()) == 200
    assert page.script("let lookups = 0; const real = frameAt; frameAt = (...given) => (lookups++, real(...given));"
                       "layOut(); frameAt = real; return lookups") < 300_000
    page.point_at("step1_3", click=True)
    assert page.level(3) == {"step1_3": 100}
    page["#search"].send_keys("p2_5")
    assert page["#matched"].text.endswith("(10.0%)")
    page["#invert"].click()
    assert all(name.startswith("helper") for name in page.level(1))
    page.select(20, 40, "samples")
    assert page.cumulative()["step0_1"] == 20_000 and "step0_2" not in page.cumulative()
    assert "The page kept one stack of each thread for each 5.00 ms" in page["#time-notes"].text
