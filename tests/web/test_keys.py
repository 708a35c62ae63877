from playwright.sync_api import expect


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_it_asks_for_a_key_until_one_is_accepted(site, new_page):
    page, urls = new_page(key=None), []
    page.on("request", lambda request: urls.append(request.url))
    site.open(page)
    for wrong in ("guess", "clé…"):
        enter(page, wrong)
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
    enter(page, f" {site.key} ")
    expect(page.locator(".window img").first).to_have_js_property("naturalWidth", 96)
    page.reload()
    expect(page.locator(".window img").first).to_be_visible()
    assert page.evaluate("Object.values(localStorage)") == ["cloth"]
    assert not any(site.key in url for url in urls)
    page.get_by_role("button", name="Forget the key").click()
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_remembered_search_key_looks_but_does_not_manage(site, new_page):
    page = new_page(key=None)
    site.open(page)
    page.get_by_label("Remember it").check()
    enter(page, site.search_key)
    expect(page.get_by_role("dialog")).to_be_hidden()
    tab = page.context.new_page()
    site.open(tab, view="collections")
    expect(tab.locator(".job")).to_contain_text("29 added")
    expect(tab.locator("main").get_by_role("button")).to_have_count(0)


def test_a_key_for_one_collection_indexes_but_does_not_create_or_delete(site, new_page):
    page = new_page(key=site.limited_key)
    site.open(page, view="collections")
    expect(page.get_by_role("button", name="Index now")).to_be_visible()
    for name in ("New collection", "Delete"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)


def test_a_key_given_in_another_tab_takes_over_without_a_reload(site, new_page):
    page = new_page(key=None)
    site.open(page, view="collections")
    tab = page.context.new_page()
    site.open(tab)
    tab.get_by_label("Remember it").check()
    enter(tab, site.search_key)
    expect(page.locator(".job")).to_contain_text("29 added")
    tab.get_by_role("button", name="Forget the key").click()
    enter(page, site.key)
    expect(page.get_by_role("button", name="Index now")).to_be_visible()
