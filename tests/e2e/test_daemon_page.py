"""The built-in page, in headless Chromium."""
import os
import shutil

import pytest

from daemon_client import TOKEN, Daemon, start_agent, start_worker, write_token
from harness import wait_for

MARKUP = "<img src=x onerror=\"document.title='run'\">\"'&amp;\n\x1b[2J"


@pytest.fixture
def browser(sandbox, require):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = require(shutil.which("chromium"), "Chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "no-proxy-server", "window-size=1280,900",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"user-data-dir={sandbox.dir}/browser",
                 *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.chrome.service.Service(require(shutil.which("chromedriver"), "ChromeDriver"), env=sandbox.env)
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def test_charts_move_the_button_pitches_and_names_stay_text(sandbox, browser):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox), "--verbose")
    worker, odd = start_worker(sandbox, "--code-budget", "1M"), start_agent(sandbox, MARKUP)
    daemon.wait_for_processes(worker.pid, odd.pid)

    def read(selector, member="textContent"):
        return browser.execute_script(f"return document.querySelector(arguments[0])?.{member} ?? ''", selector)
    browser.get(f"{daemon.url}/#{worker.pid}")
    wait_for(lambda: read("#name") == "worker")
    drawn = wait_for(lambda: read("#charts canvas", "toDataURL()"))
    wait_for(lambda: read("#charts canvas", "toDataURL()") != drawn, "the chart to move")
    code = read("#charts .legend")
    assert "budget 1 MiB" in code and browser.get_log("browser") == []

    browser.find_element("id", "pitch").click()
    wait_for(lambda: read("#outcome") == "Not pitched: this needs the token.")
    browser.find_element("id", "token").send_keys(TOKEN)
    browser.find_element("id", "all").click()
    browser.find_element("id", "pitch").click()
    wait_for(lambda: read("#outcome").startswith("Pitched"))
    pitched = sandbox.client_json("snapshot", "-p", worker.pid)["counters"]["methods-pitched-count"]
    assert pitched >= 40 and read("#outcome").startswith(f"Pitched {pitched} methods")
    wait_for(lambda: read("#charts .legend") != code and read("#histogram .bucket"), "the pitch to show")

    browser.find_element("css selector", ".process[aria-current=false]").click()
    wait_for(lambda: read("#name") == MARKUP)
    assert browser.title == "Pitchpipe" and not browser.find_elements("css selector", "main img")
    assert daemon.metric("pitchpipe_process_info", process=MARKUP) == 1
    assert MARKUP.replace("\n", "\\x0a").replace("\x1b", "\\x1b") in daemon.process.error_output()

    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False})
    wait_for(lambda: read("html", "scrollWidth") <= 360, "the page to fit a narrow screen")
