"""The pages, in a real browser, at a phone's width and by keyboard alone. Screenshots go to the test's folder."""

import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="the browser is driven by playwright")

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("there is no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(params=[360, 1100], ids=["phone", "desktop"])
def page(request, browser, server):
    page, fetched = browser.new_page(viewport={"width": request.param, "height": 740}), []
    page.on("request", lambda own: fetched.append(own.url))
    yield page
    page.close()
    assert [url for url in fetched if not url.startswith(server.url)] == []


def look(page, file):
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth"), "the page scrolls sideways"
    assert page.locator("img, b, script").count() == 0, "users' text became markup"
    page.screenshot(path=file.with_suffix(".png"), full_page=True)


def tab_to(page, text):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return
    pytest.fail(f"the keyboard does not reach {text!r}")


def enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_from_a_name_to_a_reason_by_keyboard(page, server, own_library, cli, tmp_path):
    rows = server.get("/recommend", author="Heer, J.")["rows"]
    page.goto(server.url)
    playwright.expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("heer")
    enter(page)
    look(page, tmp_path / "matches")
    tab_to(page, "Heer, J.")
    enter(page)
    look(page, tmp_path / "list")
    assert page.locator("ol strong").all_text_contents() == [row["title"] for row in rows]
    assert rows[0]["reason"] in page.locator("ol li").first.text_content()
    assert page.get_by_text("doi:").first.get_attribute("href") == f"https://doi.org/{rows[0]['doi']}"

    tab_to(page, "Download BibTeX")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    printed = cli("recommend", "Heer, J.", "--format", "bibtex", "--store", own_library).stdout
    assert download.value.path().read_text("utf-8") == printed

    tab_to(page, "Why this paper")
    enter(page)
    look(page, tmp_path / "why")
    assert "place 1 among" in page.locator("main").inner_text()

    tab_to(page, "The store")
    enter(page)
    look(page, tmp_path / "store")
    for shown in ("recommender@1", "fresh", "highorder", "pair set"):
        assert shown in page.locator("main").inner_text()


def test_users_text_stays_text(page, server, tmp_path):
    page.goto(f"{server.url}/?q=onerror")
    page.get_by_role("link", name="<img src=x").click()
    assert page.locator("h1").inner_text().startswith('For someone who likes <img src=x onerror="document.title=1">')
    look(page, tmp_path / "like")
    for number, query in enumerate(["/?author=<b>Bolt, B.", '/?q="><b>x', "/?author=<b>nobody", "/?<b>x=1"]):
        page.goto(server.url + query)
        assert "<b>" in page.locator("main").inner_text()
        look(page, tmp_path / f"text{number}")


def test_a_library_a_draft_and_their_readers(page, server, tmp_path):
    liked = "10.1000/5\n10.1000/9\n<b>Another field"
    rows = server.get("/recommend", {"library": liked, "top": 20})["rows"]
    page.goto(server.url)
    page.get_by_role("link", name="A library").click()
    look(page, tmp_path / "library")
    page.get_by_label("choose its file").set_input_files({"name": "../a.gz", "mimeType": "", "buffer": liked.encode()})
    page.get_by_role("button", name="Recommend").click()
    assert page.locator("details li").all_text_contents() == ["<b>Another field"]
    assert page.locator("ol strong").all_text_contents() == [row["title"] for row in rows]
    look(page, tmp_path / "library-list")
    page.get_by_role("link", name="I like it too").first.click()
    assert rows[0]["title"] in page.locator("h1").inner_text()

    page.get_by_role("link", name="More like it").first.click()
    page.get_by_role("link", name="Who will read it").click()
    assert page.locator("ol li").count() == 20
    look(page, tmp_path / "readers")

    page.get_by_role("link", name="A draft").click()
    page.get_by_label("Title").fill(f"<b>{rows[0]['title']}")
    page.get_by_label("Authors").fill("Heer, J.\n</textarea><img src=x>Nobody")
    for wanted in ("references", "reviewers"):
        page.get_by_role("button", name=f"Find {wanted}").click()
        playwright.expect(page.locator("h1")).to_contain_text(f"{wanted} for <b>", ignore_case=True)
        assert page.locator("ol li").count() == 20
        assert page.locator("details li").all_text_contents() == ["</textarea><img src=x>Nobody"]
        look(page, tmp_path / wanted)
