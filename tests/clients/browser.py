"""Drives the system's Chromium, and finds what is on a page by the names that a screen reader would say."""

import os
import shutil
from collections.abc import Callable
from typing import Any

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from serving import PATIENCE

FLAGS = (
    "--headless",
    "--no-sandbox",  # which containers lack
    "--disable-gpu",
    # These only cost time.
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,"
    "WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--blink-settings=primaryPointerType=4,primaryHoverType=2",  # a mouse
)
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


def installed(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is missing: install Debian's chromium and chromium-driver"
    return path


class Browser:
    def __init__(self) -> None:
        os.environ["SE_OFFLINE"] = os.environ["SE_AVOID_STATS"] = "true"
        options = webdriver.ChromeOptions()
        options.binary_location = installed("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver")))

    def run(self, script: str, *arguments: Any) -> Any:
        return self.driver.execute_script(script, *arguments)

    def emulate(self, width: int = 1000, height: int = 700, scheme: str = "light") -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def wait(self, condition: Callable[[], Any]) -> Any:
        waiting = WebDriverWait(self.driver, PATIENCE, 0.05, [StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def visible(self, selector: str) -> list[WebElement]:
        return self.run(f"return {VISIBLE}", selector)

    def texts(self, selector: str) -> list[str]:
        return self.run(f"return {VISIBLE}.map(e => e.innerText)", selector)

    def control(self, name: str) -> WebElement:
        """The last visible one of that name."""
        likely = ".filter(e => (e.ariaLabel ?? (e.labels?.[0] ?? e).textContent).includes(arguments[1]))"
        controls = self.run(f"return {VISIBLE}{likely}", "button, a, input, select, textarea, summary", name)
        found = next((control for control in reversed(controls) if control.accessible_name == name), None)
        assert found, f"nothing is called {name}"
        return found

    def press(self, *keys: str) -> None:
        """Types wherever the focus is."""
        self.driver.switch_to.active_element.send_keys(*keys)

    def errors(self) -> list[str]:
        """What the console got since the last call: exceptions, refused loads and breaches of the policy."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
