"""The chat page, in Chromium, against a model that says what is scripted here."""

import json
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import encoders
import scripted_model
from serving import Server, wait_until

from .browser import Browser

CODE = 'if a < b:\n\tprint("<b>🦉</b>")'
MARKUP = '<img src="page/icon.svg" onerror="document.title = 1"><script>document.title = 2</script>'
RICH = ["<think>", "Let me *see*.", "</think>", "**Owls**", f" {MARKUP}\n\n", f"```python\n{CODE}\n```"]
WIDE = ["x" * 150, "\n\n```\n" + "y" * 150, "\n```\n\n" + "|column" * 20, "\n" + "|-" * 20]
CUES: dict[str, scripted_model.Script] = {"RICH": RICH, "WIDE": WIDE, "FRENCH": "Bonjour, mon ami."}
HELLO = "Hello there, friend."

# Notes the body of each request for a reply.
SPY = """
const original = fetch;
window.sent = [];
window.fetch = (url, options) => {
  if (options.body) sent.push(JSON.parse(options.body));
  return original(url, options);
};
"""


class Page(Browser):
    def open(self, url: str) -> None:
        self.driver.get(url)
        self.run(SPY)

    def reload(self) -> None:
        self.driver.refresh()
        self.run(SPY)

    def settle(self) -> None:
        self.wait(lambda: self.visible("#send"))

    def say(self, text: str) -> None:
        self.visible("#prompt")[0].send_keys(text, Keys.ENTER)
        self.settle()

    @property
    def messages(self) -> list[str]:
        return self.texts("article .body")

    @property
    def request(self) -> dict:
        return self.run("return sent.at(-1)")

    @property
    def history(self) -> list[str]:
        return [f"{message['role']}: {message['content']}" for message in self.request["messages"]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return scripted_model.write(tmp_path_factory.mktemp("page") / "owl.gguf", HELLO, CUES)


@pytest.fixture(scope="module")
def server(model):
    with Server("-m", model, "-c", 512) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    browser = Page()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(browser, server):
    """A new chat and an empty store. To load the page is slow, so a test undoes its other changes."""
    browser.emulate()
    if not browser.driver.current_url.startswith(server.url + "/"):
        browser.open(server.url + "/")
    browser.run("localStorage.clear(); document.getElementById('new-chat').click()")
    browser.errors()
    yield browser
    assert browser.errors() == []


def test_a_conversation_by_keyboard_is_kept(page, server):
    page.wait(lambda: page.texts("h1") == [server.get("/v1/models")["data"][0]["id"]])
    page.wait(lambda: page.driver.switch_to.active_element.accessible_name == "Message")
    page.press("One", Keys.SHIFT, Keys.ENTER, Keys.NULL, "two", Keys.ENTER)
    page.settle()
    assert page.texts("[role=status]") == [HELLO]
    page.press("In FRENCH", Keys.ENTER)
    page.settle()
    assert page.history == ["user: One\ntwo", f"assistant: {HELLO}", "user: In FRENCH"]
    assert page.texts(".assistant .speed")[-1].endswith(" tokens/s")

    page.reload()
    assert page.messages == ["One\ntwo", HELLO, "In FRENCH", "Bonjour, mon ami."]
    page.control("New chat").send_keys(Keys.ENTER)
    page.press("Another", Keys.ENTER)
    page.settle()
    assert page.history == ["user: Another"]
    assert page.texts("#chats a") == ["Another", "One two"]
    page.control("One two").send_keys(Keys.ENTER)
    page.wait(lambda: len(page.messages) == 4)

    page.press(Keys.TAB)
    page.press(Keys.ENTER)
    page.driver.switch_to.alert.accept()
    assert page.messages == []
    page.reload()
    assert page.texts("#chats a") == ["Another"]


def test_reasoning_is_folded_and_markup_is_text(page, server):
    page.say("<i>RICH</i>")
    assert page.messages[0] == "<i>RICH</i>"
    assert page.texts(".body p") == [f"Owls {MARKUP}"]
    assert page.texts(".body strong") == ["Owls"]
    assert page.run("return document.querySelectorAll('article :is(img, script, b, i), nav i').length") == 0

    assert page.texts("details") == ["Reasoning"]
    page.control("Reasoning").click()
    page.wait(lambda: page.texts("details em") == ["see"])

    loaded = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {url.split("/")[2] for url in loaded} == {f"127.0.0.1:{server.port}"}
    assert all(control.accessible_name for control in page.visible("button, a, textarea"))


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_code_is_copied_as_it_was_written(page, has_clipboard):
    page.say("RICH")
    page.visible(".user [aria-label=Copy]")[0].click()  # in place of what the clipboard had
    if not has_clipboard:  # as over plain HTTP from another machine
        page.run("Object.defineProperty(navigator, 'clipboard', {value: null, configurable: true})")
    page.control("Copy code").click()
    page.wait(lambda: page.visible("figure svg:has([href='#icon-done'])"))
    page.control("Message").send_keys(Keys.CONTROL, "v")
    assert page.control("Message").get_property("value") == CODE
    page.control("Message").clear()
    page.run("delete navigator.clipboard")


def test_the_policy_forbids_html_from_strings(page):
    assert (
        page.run("try { document.body.innerHTML = '<p>' } catch (error) { return error.name }") == "TypeError"
    )
    assert "TrustedHTML" in page.errors()[0]


def test_editing_and_regenerating_keep_the_earlier_versions(page):
    page.say("First")
    page.say("Second")
    page.control("Regenerate").click()
    page.settle()
    assert page.history == ["user: First", f"assistant: {HELLO}", "user: Second"]
    assert page.texts("footer .tools span") == ["2/2"]

    page.visible("[aria-label=Edit]")[0].click()
    page.press(" in FRENCH", Keys.ENTER)
    page.settle()
    assert page.history == ["user: First in FRENCH"]
    page.control("Edit").click()
    page.press(" Ça va?", Keys.ENTER)
    page.reload()
    assert page.messages == ["First in FRENCH", "Bonjour, mon ami. Ça va?"]
    page.visible("[aria-label='Previous version']")[0].click()
    assert page.messages == ["First", HELLO, "Second", HELLO]


def test_only_the_settings_that_are_filled_in_are_sent(page):
    always = {"model", "messages", "stream", "return_progress", "timings_per_token"}
    page.control("Settings").click()
    page.press("Speak FRENCH")
    for name, value in {"Temperature": "0", "Max tokens": "1", "Reasoning": "Off"}.items():
        page.control(name).send_keys(value)
    page.control("Save").click()
    page.reload()
    page.say("Again")
    assert page.history[0] == "system: Speak FRENCH"
    assert {name: value for name, value in page.request.items() if name not in always} == {
        "temperature": 0,
        "max_tokens": 1,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    assert page.messages[-1] == "Bonjour,"
    assert page.texts(".assistant .speed")[-1].startswith("Reached the limit on tokens · 1 token")

    for name in ("Settings", "Reset", "Save", "Regenerate"):
        page.control(name).click()
    page.settle()
    assert (set(page.request), page.history) == (always, ["user: Again"])


def test_a_refusal_is_shown_in_the_servers_words(page, server):
    text = "z" * 600
    page.run("document.getElementById('prompt').value = arguments[0]", text)
    page.say("")
    refusal = server.post("/v1/chat/completions", {"messages": [{"role": "user", "content": text}]}, 400)
    assert page.texts(".error") == [refusal["error"]["message"]]
    assert all("400" in error for error in page.errors())


def test_a_key_a_prefix_stopping_and_a_server_that_dies(browser, model):
    page = browser
    endless = ("--ignore-eos", "-c", 100_000)
    with Server("-m", model, "--api-key", "sesame", "--api-prefix", "/under/here", *endless) as server:
        page.emulate()
        page.open(server.url + "/under/here/")
        page.wait(lambda: page.visible("#key"))
        page.press("wrong", Keys.ENTER)
        page.wait(lambda: page.texts("#key-reason") == ["It refused the last one."])
        page.press("sesame", Keys.ENTER)
        page.wait(lambda: page.texts("h1") != ["weft"])
        page.reload()

        def start(text):
            page.control("Message").send_keys(text, Keys.ENTER)
            page.wait(lambda: page.messages[-1].startswith(HELLO))
            assert page.control("Stop")

        def metrics():
            return server.request("GET", "/under/here/metrics", None, {"Authorization": "Bearer sesame"}).text

        start("Go on")
        assert "requests_processing 1" in metrics()
        page.press(Keys.ESCAPE)
        page.settle()
        assert page.texts(".assistant .speed")[0].startswith("Stopped")
        wait_until(lambda: "requests_processing 0" in metrics())

        page.control("New chat").click()
        start("And on")
        server.process.kill()
        server.process.wait()
        page.settle()
        assert page.texts(".error") == ["The connection was lost before the reply ended."]
        assert page.messages[-1].startswith(HELLO)
        page.control("Regenerate").click()
        page.settle()
        assert page.texts(".error") == ["The server cannot be reached."]


def test_damaged_and_newer_records_cost_no_others(page):
    message = {"parent": -1, "role": "user", "content": "Kept"}
    chat = {"version": 1, "updated": 1, "leaf": 0, "messages": [message]}
    records = {
        "weft.chat.good": json.dumps(chat),
        "weft.chat.cut": json.dumps(chat)[:-9],
        "weft.chat.null": "null",
        "weft.chat.circle": json.dumps(chat | {"messages": [message | {"parent": 0}]}),
        "weft.chat.number": json.dumps(chat | {"messages": [message | {"content": 5}]}),
        "weft.chat.newer": json.dumps(chat | {"version": 2}),
        "weft.settings": json.dumps({"version": 1, "system": 5}),
    }
    page.run("Object.assign(localStorage, arguments[0])", records)
    page.reload()
    assert page.texts("[role=alert]") == ["Left out 5 saved chats: damaged, or from a newer weft."]
    page.say("New")
    assert page.texts("#chats a") == ["New", "Kept"]
    assert records.items() < page.run("return {...localStorage}").items()


def test_a_full_store_is_reported_and_deleting_makes_room(page):
    page.say("An older and longer chat")
    page.say("Which goes on")
    page.run("""
        for (let size = 1 << 22, i = 0; size; i++) {
          try { localStorage.setItem(i, "x".repeat(size)) } catch { size >>= 1 }
        }""")
    page.control("New chat").click()
    page.say("New")
    assert page.messages == ["New", HELLO]
    assert "storage is full" in page.texts("[role=alert]")[0]
    assert (
        page.run("return Object.keys(localStorage).filter(name => name.startsWith('weft.chat.')).length") == 1
    )

    page.control("An older and longer chat").send_keys(Keys.TAB)
    page.press(Keys.ENTER)
    page.driver.switch_to.alert.accept()
    page.reload()
    assert page.messages == ["New", HELLO]


def test_a_phone_and_the_dark(page):
    def is_dark():
        return page.run(
            "return getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0] < 64"
        )

    assert not is_dark()
    page.emulate(360, 640, "dark")
    assert is_dark()
    page.say("WIDE")
    assert page.visible("pre") and page.visible("table")
    assert page.run("return [document.documentElement.scrollWidth, scroller.scrollWidth]") == [360, 360]
    assert not page.visible("nav")
    page.control("Chats").click()
    page.control("New chat").click()
    assert (page.messages, page.visible("nav")) == ([], [])

    page.control("Settings").click()
    page.control("Theme").send_keys("Light")
    page.control("Save").click()
    assert not is_dark()
    for name in ("Settings", "Reset", "Save"):
        page.control(name).click()
    assert is_dark()


# Renders each text whole, and after so many of its starts, as HTML without the page's trimmings.
RENDER = """
const { showMarkdown } = await import("./page/markdown.js");
const outline = (node) => {
  if (node.nodeType === Node.TEXT_NODE) return node.data.replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  if (node.matches("figcaption")) return "";
  const inner = [...node.childNodes].map(outline).join("");
  if (node.matches("div, figure, span, li > p")) return inner;
  const kept = [...node.attributes].filter(({ name }) => ["href", "start"].includes(name));
  const tag = [node.localName, ...kept.map(({ name, value }) => `${name}=${value}`)].join(" ");
  return `<${tag}>${inner}</${node.localName}>`;
};
return arguments[0].map((text) => {
  const [whole, streamed] = [document.createElement("div"), document.createElement("div")];
  showMarkdown(whole, text);
  for (let i = 0; i < arguments[1]; i++) showMarkdown(streamed, text.slice(0, i));
  showMarkdown(streamed, text);
  return [outline(whole), outline(streamed)];
});
"""


def test_markdown(page):
    groups = json.loads((Path(__file__).parent / "page_markdown.json").read_text())
    cases = {text: html for group in groups.values() for text, html in group.items()}
    rendered = dict(zip(cases, page.run(RENDER, list(cases), 100), strict=True))
    assert rendered == {text: [html, html] for text, html in cases.items()}


def test_a_model_that_repeats_a_mark_is_still_shown(page):
    texts = [mark * 3000 + "end" for mark in (">", "- ", "1. ", "[", "[a](", "`` `", "\\[", "|-\n")]
    texts.append("*a " * 3000 + "a* " * 3000 + "end")
    assert all("end" in whole for whole, _ in page.run(RENDER, texts, 0))


def test_the_files_and_their_absence(server, model):
    response = server.request("GET", "/")
    assert response.text == (Path(__file__).parents[2] / "app/server/page/index.html").read_text()
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")
    server.get("/page/absent.js", 404)
    with Server("-m", model, "-c", 64, "--no-webui") as bare:
        bare.get("/", 404)
        bare.get("/page/main.js", 404)


def test_the_picker_offers_the_chat_models_and_keeps_its_choice(page, model, tmp_path):
    page.wait(lambda: page.texts("h1") == ["owl.gguf"])
    assert not page.visible("#picker")
    other = scripted_model.write(tmp_path / "<b>wren.gguf", "Tweet.", {})
    with Server("-m", model, "-m", other, "-m", encoders.FOLDERS / "bert", "-c", 512) as several:
        page.open(several.url + "/")
        page.wait(lambda: page.visible("#picker"))
        assert [option.text for option in Select(page.visible("#picker")[0]).options] == ["<b>wren", "owl"]
        page.say("One")
        Select(page.visible("#picker")[0]).select_by_value("owl")
        page.say("Two")
        assert page.messages == ["One", "Tweet.", "Two", HELLO]
        page.reload()
        page.wait(lambda: page.visible("#picker"))
        page.say("Three")
        assert page.request["model"] == "owl"
        page.open("about:blank")
