from xml.etree import ElementTree

import matplotlib
import pytest

from emdex.errors import InvalidRequest
from emdex.evaluation import evaluate, save_curves

NAMES = [r"$\nonsense{$", "$5 to $9", "<b>&_織物", "bell\a"]


@pytest.fixture(scope="module")
def report(muddled):
    report = evaluate(muddled, "haar")
    (score,) = report.methods
    renamed = [c.model_copy(update={"name": n}) for c, n in zip(score.classes, NAMES, strict=True)]
    return report.model_copy(update={"methods": [score.model_copy(update={"classes": renamed})]})


def test_names_stay_text_and_matplotlib_is_left_as_it_was(report, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        before = matplotlib.get_backend(auto_select=False)
        save_curves(report, tmp_path / "curves.SVG")
        assert matplotlib.get_backend(auto_select=False) == before
        assert matplotlib.rcParams["text.usetex"]
        assert matplotlib.rcParams["text.parse_math"]
    texts = {element.text for element in ElementTree.parse(tmp_path / "curves.SVG").iter()}
    assert texts >= {*NAMES[:3], "bell "}


def test_a_name_of_no_known_format_is_refused(report, tmp_path):
    with pytest.raises(InvalidRequest, match="must end in"):
        save_curves(report, tmp_path / "curves")
