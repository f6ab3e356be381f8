"""Read written reports back as their readers do, and tables with text that looks like markup."""

import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

from knnframe import jobs

AWKWARD = ["=1+1", "@x", "a|b", "<script>", "[red]", "$x$", "01", "two\nlines", "_under", "零食"]


class Page(HTMLParser):
    """The tags of some HTML, and the text in each kind of tag."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._texts, self._open = set(), [], {}, []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        if tag == "br":
            self.handle_data("\n")
        elif tag != "meta":
            self._open.append([])
            self._texts.setdefault(tag, []).append(self._open[-1])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for parts in self._open:
            parts.append(data)

    def texts(self, tag):
        return ["".join(parts) for parts in self._texts.get(tag, [])]


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


def csv_rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def contents(folder):
    """What a reader finds in a folder, links followed."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def blobs(classes=("a", "b", "c"), rows=12, columns=("x", "y"), spread=0.6):
    """Overlapping classes along a line."""
    codes = np.repeat(np.arange(len(classes)), rows)
    noise = np.random.default_rng(0).normal(size=(len(codes), len(columns)))
    frame = pd.DataFrame(codes[:, None] + spread * noise, columns=list(columns))
    return frame.assign(label=[classes[code] for code in codes])


def run_of(train, queries=None, label="label", **settings):
    """A run that has not begun; `queries` are its batches."""
    given = {"k": 3, "scale": "none"} | settings
    return jobs.start_run(train, label, given, None if queries is None else lambda _: queries)
