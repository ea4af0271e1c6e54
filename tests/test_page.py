"""The HTML page, in headless Chromium. Each test leaves a screenshot, page.png, in its folder."""

import os
import random
import re
from pathlib import Path

import pytest

from profiles import FORMAT_1, HOSTILE, report, save, server, timed
from support import need, need_module, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1300,700",
         "--host-resolver-rules=MAP * ~NOTFOUND"]


class Page:
    def __init__(self, browser):
        self.browser, self.script = browser, browser.execute_script

    def open(self, *arguments, scheme="light"):
        report("-o", "p.html", *arguments)
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.get(Path("p.html").absolute().as_uri())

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
        return self.script("return [...$('rows').rows].map(row => [...row.cells].map(cell => cell.textContent))")

    def names(self):
        return [row[-1] for row in self.rows()]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = need_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS + [f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options) as driver:
        yield driver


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
    assert page["#matched"].text == "650 ms (65.0%)" and page.names() == ["parse", "lex"]
    assert page.colour("lex") != plain[0] and page.colour("serve") == plain[1]
    page["#search"].send_keys("(")
    assert not page.names()
    page["#search"].send_keys(need_module("selenium.webdriver").Keys.ESCAPE)
    assert page.colour("lex") == plain[0]
    page["#rows tr:nth-child(3)"].click()
    assert page["#matched"].text == "500 ms (50.0%)"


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
    assert page.rows()[0] == ["+300 ms30.0%", "+300 ms30.0%", "parse"]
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
    assert page.level(0) == {"all": 100} and not page.names()


def test_100000_stacks(page):
    chance = random.Random(1)
    page.open(save("large.pb.gz", [
        (["main", *(f"step{depth}_{digit}" for depth, digit in enumerate(f"{number:05}")),
          *(f"helper{chance.randrange(2000)}" for _ in range(5))], [1 + number % 7]) for number in range(100_000)],
        columns=[("samples", "count")]))
    assert page.script("return stacks.length") == 100_000 and len(page.level(2)) == 10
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
