"""What a release promised is kept: its names, its defaults, and the files that it saved.

Never mend a failure here by changing a folder under released/. See docs/model-format.md.
"""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from released.interface import interface
from released.make import outcome
from released.specimens import shaped

import obverse

pytestmark = pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")

RELEASES = sorted(Path(__file__).with_name("released").glob("*.*.*/"))


def recorded(release):
    return json.loads((release / "expected.json").read_text())


SAVED = [
    pytest.param(release, name, id=f"{release.name}-{name}")
    for release in RELEASES
    for name in recorded(release)["models"]
]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_no_name_argument_flag_or_default_has_gone(release):
    promised, kept = (release / "interface.txt").read_text().splitlines(), set(interface())
    assert [line for line in promised if line not in kept] == []


@pytest.mark.parametrize(("release", "name"), SAVED)
def test_a_released_model_predicts_as_it_did_and_can_still_be_used(release, name, monkeypatch):
    if "embedded" in name:
        pytest.importorskip("onnxruntime")
        monkeypatch.chdir(release)
    record, model = recorded(release), obverse.load(release / f"{name}.obv")
    expected = record["models"][name]
    found = outcome(model, X := shaped(record["columns"], expected.pop("form")))
    # An encoder works in single precision.
    tolerance = 1e-4 if "embedded" in name else 1e-9
    assert_allclose(found.pop("probabilities"), expected.pop("probabilities"), atol=tolerance)
    assert found == expected
    assert obverse.explain(model).to_dict()
    if not model.record.pruned and not model.settings.get("l1_ratio"):
        updated = obverse.update(model, add=(X, model.predict(X)))
        assert updated.record.class_rows.sum() == model.record.class_rows.sum() + 12


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_released_model_reads_a_file_as_it_did(release, cli):
    run = cli("predict", release / "lr-file.obv", release / "rows.csv")
    expected = pd.read_csv(release / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(run.out)), expected)


def test_this_version_has_been_recorded():
    assert obverse.__version__ in [release.name for release in RELEASES]
