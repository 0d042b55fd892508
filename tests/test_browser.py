"""The report as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from shown import GROUPS, SUBSTRATE, profiles, search

import enzymejax as ej

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# The report allows no script, so a page around it does the measuring.
MEASURE = """
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const all = selector => [...page.querySelectorAll(selector)];
    const overflows = element => element.scrollWidth > element.clientWidth + 1;
    const parts = selector => all(selector).map(
      element => [...element.children].map(child => child.getBoundingClientRect()));
    all("details").forEach(details => details.open = true);
    return {
      overflows: overflows(page.documentElement),
      scrolling: all(".wide").filter(overflows).length,
      images: all("img").map(image => image.naturalWidth),
      stacked: parts("mfrac").map(([above, below]) => above.bottom <= below.top),
      lowered: parts("msub").map(([base, script]) => script.top > base.top + 0.35 * base.height),
      injected: all("script, h1 b, td img").length,
      text: page.body.innerText,
    };
  });
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(found);
};
"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_the_report_fits_the_window_and_names_stay_text(tmp_path):
    report = ej.write_report(search(), tmp_path / "report.html", profiles()).read_text(encoding="utf-8")
    frames = "".join(
        f'<iframe width={width} srcdoc="{html.escape(report)}"></iframe>' for width in (1280, 420)
    )
    outer = tmp_path / "outer.html"
    outer.write_text(f"<meta charset=utf-8><script>{MEASURE}</script>{frames}", encoding="utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", outer.as_uri()]
    dump = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    laptop, phone = json.loads(html.unescape(re.search("<body><pre>(.*)</pre>", dump, re.DOTALL)[1]))

    assert not laptop["overflows"] and not phone["overflows"]
    assert laptop["scrolling"] == 0
    assert len(laptop["images"]) >= 5 and all(laptop["images"])
    assert set(laptop["stacked"]) == set(laptop["lowered"]) == {True}
    assert laptop["injected"] == 0
    assert all(name in laptop["text"] for name in (SUBSTRATE, GROUPS[0], GROUPS[-1]))
