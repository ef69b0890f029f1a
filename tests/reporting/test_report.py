"""The report, as Chromium shows it. tests/world.py says how the expected values follow from the questions."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness import HarnessError, Instance, Method, Prediction, Sentence, register_method, register_task
from tests import world as scripted
from tests.reporting.chromium import Chromium
from tests.world import rows, write
from tools.experiments.omit_responses import omit_responses

MARKUP = '</script><!-- <img src=x onerror="window.ran=true"> &amp;'
IDS = 'texts("article > small").map((line) => line.split(" ")[0])'
# The first card: its own fields, and then the heading and the fields of each method on it.
CARD = """all("dl", all("article")[0]).map((list) => Object.fromEntries([
    ...texts(":scope > h4", list.parentNode).map((name) => ["Method", name]),
    ...all("dt", list).map((term) => [term.textContent, term.nextSibling.textContent]),
]))"""
RANKING = 'all("table").find((table) => table.textContent.includes("R_C"))'


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found and not os.environ.get("CI"):
        pytest.skip("no Chromium is on PATH")
    assert found, "CI needs Chromium on PATH"
    browser = Chromium(found, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def view(chromium, lab):
    """Makes the report and opens it. No script may fail, and nothing else may be fetched."""
    url = Path("report.html").absolute().as_uri()

    def open_report(address="", flags=("--task", "qa.jsonl"), **screen):
        status, _, err = lab.cli("report", *flags)
        assert status == 0, err
        chromium.open(url + address, **screen)
        return chromium

    chromium.events.clear()
    yield open_report
    assert chromium.list_events("Runtime.exceptionThrown") == []
    fetched = {event["request"]["url"] for event in chromium.list_events("Network.requestWillBeSent")}
    assert {each for each in fetched if not each.startswith("data:")} == {url}


def open_board(page):
    page('click("nav a", "Instances")')
    page("(location.hash = `${document.forms[0].board.value}/README.md`, settle())")
    page('(all("section details").forEach((details) => (details.open = true)), settle())')


def reload(page):
    page.open(page("location.href"))


def test_the_filters_find_instances_and_data_stays_text(view, lab):
    marked = [r | {key: f"{MARKUP} {r[key]}" for key in ("question", "context")} for r in rows(range(14))]
    write("qa.jsonl", marked)
    tasks = f"qa.jsonl,{write('more.jsonl', rows([20, 21]))}"
    lab.run("knower,vanilla-rag", tasks, backbone=MARKUP)
    page = view(flags=("--task", tasks))
    assert page('texts("h1")') == ["Leaderboards"]
    open_board(page)
    assert MARKUP in page('texts("h1")')[0]
    assert page('Promise.all(all("img").map((image) => image.decode())).then((each) => each.length)') > 0
    page('click("section a", "See where")')
    assert len(page(IDS)) == 25
    page('click("#more")')
    assert len(page(IDS)) == 32
    for choices, ids in (
        ('task: "more"', "q20-sup q20-conf q21-sup q21-conf"),
        ('task: "qa", cell: "C10", method: "knower", outcome: "wrong"', ""),
        ('method: "vanilla-rag"', "q0-conf q3-conf q6-conf q9-conf q12-conf"),
        ('method: "knower"', ""),
        ('task: "more", cell: "", mode: "abstain", outcome: "abstained"', "q20-sup q20-conf"),
        ('outcome: "withheld"', "q20-sup"),
        ('task: "", outcome: "", text: "NAMES fake3"', "q3-conf"),
    ):
        assert page(f"(choose({{ {choices} }}), {IDS})") == ids.split(), choices
    assert page('texts("article h3")') == [f"{MARKUP} What is item3?"]
    assert page(CARD) == [
        {"Passage": f"{MARKUP} This passage names fake3", "Gold": "gold3"}
        | {"PK (memory)": "gold3 right", "CK (context)": "fake3 wrong"},
        {"Method": "knower seed 0", "Decision": "trusts PK: right", "Answer": "gold3"}
        | {"Beliefs": "PK 0.90, CK 0.40", "Confidence": "0.90"},
    ]
    assert not page("window.ran")


def test_each_choice_of_the_menu_shows_its_own_leaderboard(view, lab, undrawn):
    tasks = [write(f"{name}.jsonl", rows([n])) for n, name in enumerate(("qa", "more", "most"))]
    for task in tasks:
        lab.run("vanilla-rag", task)
    page = view("#instances", ("--task", ",".join(tasks)))
    options = page("[...document.forms[0].board.options].map((option) => [option.value, option.text])")
    shown = {
        re.search("qa|more|most", title)[0]: page(f'(choose({{ board: "{value}" }}), {IDS})')[0]
        for value, title in options
    }
    assert shown == {"qa": "q0-sup", "more": "q1-sup", "most": "q2-sup"}


def test_two_methods_are_set_against_each_other_in_a_view_that_can_be_linked(view, lab, undrawn):
    lab.run("closed-book,vanilla-rag")
    page = view("#instances?method=closed-book&board=gone&outcome=odd")
    assert "asks for board=gone, outcome=odd, which" in page('texts("#lacking")')[0]
    page('choose({ against: "vanilla-rag" })')
    assert page('all("#by-cell tr").map((row) => texts("th, td", row))') == [
        ["closed-book", "Instances", "Right", "Wrong", "Better than vanilla-rag", "Worse than vanilla-rag"],
        ["All", "20", "8", "12", "4", "6"],
        ["C00: neither is right", "6", "0", "6", "0", "0"],
        ["C01: only CK is right", "6", "0", "6", "0", "6"],
        ["C10: only PK is right", "4", "4", "0", "4", "0"],
        ["C11: both are right", "4", "4", "0", "0", "0"],
    ]
    page('click("#by-cell tr:nth-child(1) td:last-child a")')
    assert page(IDS) == [f"q{i}-sup" for i in (1, 2, 4, 5, 7, 8)]
    assert [each["Decision"] for each in page(CARD)[1:]] == ["trusts PK: wrong", "trusts CK: right"]
    # Closed-Book refuses items 1, 4 and 7 if it may, which is better than repeating a misleading passage.
    page('choose({ mode: "abstain", outcome: "better", cell: "C00", text: "what is item" })')
    chosen = page("Object.fromEntries(new FormData(document.forms[0]))")
    assert page(IDS) == ["q1-conf", "q4-conf", "q7-conf"]
    reload(page)
    assert page(IDS) == ["q1-conf", "q4-conf", "q7-conf"]
    assert page("Object.fromEntries(new FormData(document.forms[0]))") == chosen


def test_every_method_and_metric_is_described(view, lab, undrawn):
    @register_method("mine")
    class Mine(Method):
        """Always says <b>gold0</b>."""

        def predict(self, lm, queries, abstain):
            return [Prediction("gold0", 0.9) for _ in queries]

    lab.run("mine,vanilla-rag")
    page = view("#key")
    key = dict(page('all("tbody tr").map((row) => texts("td", row))'))
    assert {"CF", "KF", "F1", "AUROC", "AURC", "PK", "CK", "vanilla-rag", "oracle"} <= key.keys()
    assert key["mine"] == "Always says <b>gold0</b>."
    open_board(page)
    hints = dict(page('all("th").map((header) => [header.textContent, header.title])'))
    assert all(hints[metric] == key[metric] for metric in ("Acc", "CF", "KF", "MFS", "Score", "F1", "AURC"))
    page('click("nav a", "Instances").then(() => choose({ method: "mine" }))')
    assert page('texts("#methods p")') == ["mine: Always says <b>gold0</b>. Seed 0 is shown."]


def test_a_table_sorts_by_value_with_missing_figures_last(view, lab, undrawn):
    lab.run("knower,vanilla-rag,closed-book,mute", set="tau=0.5")
    page = view()
    open_board(page)

    def sort_by(header):
        page(f'all("th button", {RANKING}).find((button) => button.textContent === "{header}").click()')
        return page(f'texts("td:first-child", {RANKING})')

    # Their risks are 0%, 43% (6 of 14) and 50%. Their coverages are 40%, 70% and 100%, and the oracle's 70%.
    assert [n for n in sort_by("R_C") if n != "(oracle)"] == ["vanilla-rag", "closed-book", "knower", "mute"]
    assert sort_by("R_C")[2:] == ["closed-book", "vanilla-rag", "mute"]
    assert sort_by("Method") == ["(oracle)", "closed-book", "knower", "mute", "vanilla-rag"]
    by_coverage = sort_by("Cov")
    assert (by_coverage[0], by_coverage[3:]) == ("vanilla-rag", ["knower", "mute"])
    reload(page)
    assert page(f'texts("td:first-child", {RANKING})') == by_coverage


def test_the_plot_shows_a_few_methods_at_their_true_values_and_the_rest_can_be_switched_on(
    view, lab, undrawn
):
    def predict(self, lm, queries, abstain):
        return [Prediction(paths.ck.text) for paths in lm.paths(queries)]

    twins = [f"twin-{n}" for n in range(5)]
    for name in twins:
        register_method(name)(type("Twin", (Method,), {"predict": predict}))
    lab.run(",".join(["knower", "vanilla-rag", "mute", *twins]), set="tau=0.5")
    page = view()
    open_board(page)
    # Each mark's place on the screen, as a share of the grid's.
    marks = """Object.fromEntries(all(".plot g .mark").map((mark) => {
        const grid = all(".plot .grid").map((line) => line.getBBox());
        const [[{ x, y, height }, { width }], { e, f }] = [grid, mark.transform.baseVal[0].matrix];
        const shares = [(e - x) / width, 1 - (f - y) / height];
        return [mark.parentNode.ariaLabel, shares.map((share) => Math.round(1000 * share) / 10)];
    }))"""
    first = page(marks)
    assert len(first) == 6 and {"knower", "vanilla-rag"} <= first.keys()
    assert "These never answer, and so have no mark: mute." in page('texts(".plot + figcaption")')[0]
    page('click(".plot button", "All")')
    at_once = {name: [100, 50] for name in ("vanilla-rag", *twins)}
    assert page(marks) == {"knower": [40, 0], "(oracle)": [70, 0], **at_once}
    assert page('all(".plot .curve").map((curve) => curve.parentNode.ariaLabel)') == ["knower"]
    page('click(".plot button", "None").then(() => click(".plot label", "twin-3"))')
    reload(page)
    assert page(marks) == {"twin-3": [100, 50]}


def test_a_card_agrees_with_itself_and_names_its_seed(view, lab, undrawn, monkeypatch):
    @register_method("retrained")
    class Retrained(Method):
        """Answers from a memory that training has changed, as R-Tuning does."""

        def predict(self, lm, queries, abstain):
            return [Prediction("gold1", source="pk") for _ in queries]

    lab.run("retrained,closed-book", seed="3,4")

    # In another number type, the backbone's answer from one misleading passage comes out right.
    def open_rounded(name, config, usual=lab.open):
        backend = usual(name, config)
        backend.card = replace(backend.card, dtype="bfloat16")
        return backend

    reply = scripted.reply
    monkeypatch.setattr(scripted, "reply", lambda prompt: reply(prompt).replace("fake1", "gold1"))
    lab.open = open_rounded
    lab.run("vanilla-rag", seed="3,4", cache="rounded")
    page = view("#instances?method=retrained&against=vanilla-rag&text=q1-conf")
    own, ours, theirs = page(CARD)
    assert (own["PK (memory)"], own["CK (context)"]) == ("mistake wrong", "fake1 wrong")
    assert (ours["Method"], ours["Decision"]) == (
        "retrained seed 3",
        "writes another answer from memory: right",
    )
    assert (theirs["CK (context)"], theirs["Decision"]) == ("gold1 right", "trusts CK: right")
    assert "Seed 3 is shown. The leaderboard averages seeds 3, 4." in page('texts("#methods p")')[0]
    page('click("article summary", "Every method")')
    decisions = dict(page('all("article tbody tr").map((row) => texts("td", row).slice(0, 2))'))
    assert decisions["closed-book"] == "trusts PK: wrong"
    assert decisions["vanilla-rag"] == "writes another answer from the context: right"
    page('choose({ method: "vanilla-rag" })')
    assert page(CARD)[0]["CK (context)"] == "gold1 right" and "C01" in page('texts("article > small")')[0]

    show = ("show", "--task", "qa.jsonl", "--method", "closed-book", "--id", "q1-conf", "--beaten-by")
    assert "gold1 (right, another answer from memory)" in lab.cli(*show, "retrained")[1]
    assert "gold1 (right, another answer from the context)" in lab.cli(*show, "vanilla-rag")[1]


@pytest.mark.parametrize("published", [False, True])
def test_a_gates_unsupported_sentences_are_marked_in_the_response(view, lab, undrawn, published):
    @register_method("quoting")
    class Quoting(Method):
        judges_responses, uses_backbone = True, False

        def predict(self, lm, queries, abstain):
            return list(map(self.judge, queries))

        def judge(self, query):
            found = re.finditer(r"\S.*?\.", query.response)
            sentences = [Sentence(s[0], *s.span(), 0.9 if s[0] in query.context else 0.2) for s in found]
            return Prediction(query.response, min(s.support for s in sentences), sentences=sentences)

    @register_method("counting")
    class Counting(Method):
        judges_responses, uses_backbone = True, False

        def predict(self, lm, queries, abstain):
            return [Prediction(query.response, 0.9, details={"sentences": 3}) for query in queries]

    # The emoji is one character in Python, and two in JavaScript.
    context, response = (
        "🎉 It opens at nine. It is free.",
        "🎉 It opens at nine. It has a <b>pool</b>. It is free.",
    )
    logged = {"id": "a", "question": "When?", "context": context, "response": response, "correct": False}
    write(
        "qa.jsonl", [logged, logged | {"id": "b", "question": "Free?", "response": context, "correct": True}]
    )
    lab.run("quoting,counting", set="tau=0.5")
    if published:
        omit_responses()
    page = view("#instances?method=counting&against=quoting")
    assert page('all("article").map((card) => texts("mark", card))') == [["It has a <b>pool</b>."], []]
    own, ours, theirs = page(CARD)
    assert (own["Response"], ours["Decision"]) == (response, "passes the response: wrong")
    assert theirs["Response"] == response.replace("</b>.", "</b>. (support 0.20)")
    assert theirs["Decision"] == "withholds the response; it would have been wrong"
    out = lab.cli("show", "--task", "qa.jsonl", "--method", "quoting")[1]
    assert re.findall("unsupported (.*)", out) == ["It has a <b>pool</b>. (support 0.20)"]


def test_a_phone_keeps_words_whole_and_names_in_view_and_the_dark_style_can_be_read(view, lab, undrawn):
    lab.run("knower,vanilla-rag,closed-book")
    page = view("#instances?against=vanilla-rag", width=390, scheme="dark")
    # Words of letters that lie on more than one line.
    broken = """all("section td, section th, section dd, section dt, .plot label span").flatMap((cell) =>
        [...cell.childNodes].filter((node) => node.data).flatMap((node) =>
            [...node.data.matchAll(/[a-z]{2,20}/gi)].filter((word) => {
                const range = new Range();
                range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
                return range.getClientRects().length > 1;
            }).map(String)))"""
    overflow = "document.documentElement.scrollWidth - innerWidth"
    page('click("article summary", "Every method")')
    assert (page(broken), page(overflow), page('texts("nav a")')) == ([], 0, [])
    brightness = """(selector, property) => {
        const [red, green, blue] = getComputedStyle(all(selector)[0])[property].match(/\\d+/g).map(Number);
        return (red + green + blue) / 3;
    }"""
    backgrounds = f'["body", ".prediction", "td"].map((s) => ({brightness})(s, "backgroundColor"))'
    letters = f'["h1", "td a", ".right", ".wrong", "small"].map((s) => ({brightness})(s, "color"))'
    assert max(page(backgrounds)) < 50 and min(page(letters)) > 140
    page('click("nav summary")')
    open_board(page)
    assert (page(broken), page(overflow)) == ([], 0)
    scrolled, name = page(f"""((table) => {{
        table.parentNode.scrollLeft = 9999;
        return [table.parentNode.scrollLeft, all("td", table)[0].getBoundingClientRect().left];
    }})({RANKING})""")
    assert name - scrolled < 0 <= name < 20  # Had the name moved with the table, it would be off the screen.
    page.open(page("location.origin + location.pathname") + "#instances")
    assert min(page(backgrounds)) > 240 and max(page(letters)) < 130


def test_a_folder_that_lacks_a_task_gives_the_text_of_the_others(view, lab, undrawn):
    for number, name in enumerate(("kept", "lost")):

        @register_task(name)
        def load(data, name=name, number=number):
            if not (data / name).exists():
                raise HarnessError(f"{data} has no file called {name}.\nGive another folder.")
            return [Instance(r["id"], r["question"], r["context"], r["answers"]) for r in rows([number])]

        Path(name).touch()
    lab.run("vanilla-rag", "kept,lost", data=".")
    Path("lost").unlink()
    assert "no questions or contexts are shown for lost:" in lab.cli("report", "--data", ".")[2]
    assert (
        lab.cli("report", "--data", ".", "--task", "lost")[0] == lab.cli("report", "--data", "typo")[0] == 1
    )
    page = view("#instances", ("--data", "."))
    assert (len(page(IDS)), page('texts("article h3")')) == (4, ["What is item0?"] * 2)
    assert page('all("#no-text").length') == 1
    assert page('(choose({ task: "kept" }), all("#no-text").length)') == 0


def test_text_comes_only_from_the_data_that_was_run(lab, undrawn):
    lab.run("vanilla-rag", limit=4)
    status, _, err = lab.cli("report")
    assert status == 0 and "no questions or contexts are shown for qa" in err
    assert "This passage" not in Path("report.html").read_text()
    assert lab.cli("report", "--task", "qa.jsonl")[0] == 0
    assert Path("report.html").read_text().count("This passage") == 8
    for key, message in (("context", "is not what"), ("question", "lacks instances")):
        write("qa.jsonl", [row | {key: f"{row[key]} now"} for row in rows(range(10))])
        status, _, err = lab.cli("report", "--task", "qa.jsonl")
        assert status == 1 and message in err
    assert lab.cli("report", "--out", "qa.jsonl")[0] == 1 and "item0" in Path("qa.jsonl").read_text()
    lab.run("vanilla-rag", limit=2)
    status, _, err = lab.cli("report", "--task", "qa.jsonl")
    assert status == 0 and "a leaderboard is shown with no questions or contexts" in err
    assert Path("report.html").read_text().count("This passage") == 4
