"""What cannot fit is refused at once and in words, never by running out of memory."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest

import knnframe as kf
from knnframe.limits import MOST_CLASSES, require_memory

UNDER_A_CAP = """
import resource, warnings
import numpy as np, pandas as pd, knnframe as kf

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
train = pd.DataFrame({"x": rng.random(20_000), "label": np.arange(20_000) % 10_000})
queries = pd.DataFrame({"x": rng.random(100_000)})
plain = {"label": "label", "scale": "none", "threads": 1}
model, half = kf.fit(train, k=1, **plain), kf.fit(train, k="half", **plain)
copies = kf.fit(train.assign(x=0.5, label=train["label"] % 2), k=1, **plain)
wide = pd.DataFrame(rng.integers(0, 250, (20_000, 40))).assign(label=train["label"] % 2)
kf.evaluate

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 700_000_000,) * 2)
for job in [
    lambda: model.probabilities(queries),
    lambda: model.probabilities(queries[:9_500]),
    lambda: half.neighbors(queries),
    lambda: kf.fit(wide, k=1, **plain).explain(pd.concat([wide] * 8)),
    lambda: copies.neighbors(queries[:320], all_ties=True),
    lambda: copies.explain(queries[:320]).shape,
    lambda: kf.evaluate(train, k=1, **plain).confusion,
    lambda: kf.fit(wide, k=1, metric="cosine", categorical=range(40), **plain).predict(wide[:1]),
]:
    try:
        print(job())
    except kf.KnnframeError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_results_too_large_are_refused_under_a_memory_cap():
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    lines = run.stdout.splitlines()
    assert [line.split(" would take about ")[0] for line in lines] == [
        "The table of probabilities",
        "The table of probabilities",
        "A neighbour table of 1,000,100,000 rows",
        "The explanation",
        "A neighbour table of 6,400,000 rows",
        "(320, 6)",
        "The whole confusion matrix",
        "Cosine distance on 10,080 coordinates",
    ]
    assert "about 8.0 GB" in lines[0] and "fewer queries" in lines[0]


def test_the_machine_s_memory_is_the_limit_on_windows_and_macos(monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    require_memory(1 << 27, "A table", "Ask for less.")
    with pytest.raises(kf.KnnframeError, match=r"A table would take about .* Ask for less"):
        require_memory(psutil.virtual_memory().total, "A table", "Ask for less.")


def test_too_many_classes_are_refused():
    train = pd.DataFrame({"x": 0.5, "label": np.arange(2 * MOST_CLASSES + 2) // 2})
    with pytest.raises(kf.KnnframeError, match="10,001 classes, and the limit is 10,000"):
        kf.fit(train, "label")
    with pytest.raises(kf.KnnframeError, match="over 10,000 classes"):
        kf.evaluate(train[:4], train, label="label", k=1)


def test_thousands_of_categories_cost_one_column():
    codes = np.arange(12_000) % 3000
    train = pd.DataFrame({"shop": pd.Categorical(codes), "label": codes % 2})
    tracemalloc.start()
    try:
        predicted = kf.fit(train, "label", k=3, scale="standard").predict(train[:20])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert predicted.tolist() == [0, 1] * 10
    assert peak < 12_000 * 3000 / 2
    with pytest.raises(kf.KnnframeError, match=r"3,000 categories.*another metric"):
        kf.fit(train, "label", k=3, metric="cosine")
