"""A person at the dashboard. A visit fails on any console error or request to another host."""

import re

from playwright.sync_api import expect

_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")


class Visitor:
    def __init__(self, browser, server, address=None, **options):
        self.server, self.origin = server, address or str(server.base_url).rstrip("/")
        self.page = browser.new_page(reduced_motion="reduce", **options)
        self.page.set_default_timeout(60_000)
        self.page.on("console", self._hear)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", lambda request: self.requests.append(request))

    def __enter__(self):
        # Chromium logs each refused request as an error. A test names those that it provokes.
        self.provoked = set()
        self.errors, self.requests = [], []
        return self

    def __exit__(self, *details):
        expect(self.open("/nowhere").locator("h1")).to_have_text("There is no such page")
        assert self.errors == []
        assert [each.url for each in self.requests if not each.url.startswith(self.origin)] == []

    def _hear(self, message):
        refusal = _REFUSAL.match(message.text)
        if message.type == "error" and not (refusal and int(refusal[1]) in self.provoked):
            self.errors.append(f"{message.text} at {message.location['url']}")

    def open(self, path):
        self.page.goto(f"{self.origin}/#{path}")
        return self.settled()

    def settled(self):
        # A new address is acted on a moment later.
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        self.page.locator("main:not([inert]) h1").wait_for()
        expect(self.page.locator(".loading, [aria-busy]")).to_have_count(0)
        return self.page

    def follow(self, link):
        self.page.get_by_role("link", name=link, exact=True).first.click()
        return self.settled()

    def press(self, button, within=None):
        (within or self.page).get_by_role("button", name=button, exact=True).last.click()

    def card(self, heading):
        return self.page.get_by_role("region", name=heading).first

    def field(self, label):
        return self.page.get_by_label(label, exact=True).first

    def unfold(self, summary):
        self.page.locator("summary", has_text=summary).first.click()

    def figure(self, label):
        return self.page.locator(".figure", has_text=label).locator("dd > strong").first

    def bars(self, heading):
        """A card's bars, as their texts by label."""
        card = self.card(heading)
        labels, values = (card.locator(f".bars .{part}") for part in ("label", "value"))
        return dict(zip(labels.all_text_contents(), values.all_text_contents(), strict=True))

    def plotted(self, heading):
        """The columns of numbers that a card's chart has drawn."""
        plot = self.card(heading).locator("chart-plot:has(canvas)")
        return plot.evaluate("plot => plot.chart.data")

    def model(self):
        """The model that the page shows, once it gets to one."""
        self.page.wait_for_url(re.compile("#/models/"))
        self.settled()
        return self.server.read(f"/v1/models/{self.page.url.partition('#')[2].split('/')[2]}")

    def upload(self, name, text):
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        with self.page.expect_file_chooser() as chooser:
            self.page.locator(".drop").click()
        chooser.value.set_files(file)

    def code(self, box):
        """The curl and the Python in a box of code."""
        return box.evaluate(
            """box => [...box.querySelectorAll(".segments button")].map((language) => {
                language.click();
                return box.querySelector("pre").textContent;
            })"""
        )
