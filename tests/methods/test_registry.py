import json
import subprocess
import sys

import pytest

from emdex.errors import InvalidRequest
from emdex.methods import get_method


@pytest.mark.parametrize(
    ("name", "given"), [("texture", None), ("moments", None), ("moments", {"space": "rgb"})]
)
def test_recorded_parameters_give_the_same_method(name, given):
    method = get_method(name, given)
    assert method.name == name
    assert get_method(name, json.loads(json.dumps(method.parameters))) is method


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("sift", None, "choose from texture, gabor, haar, moments, learned"),
        ("moments", {"spice": "rgb"}, "no parameter 'spice'; choose from space"),
        ("moments", {"space": "cmyk"}, "choose from hsv, rgb"),
        ("moments", {"space": ["rgb"]}, "must be text or a number"),
        ("texture", {"size": 3}, "it takes none"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(name, given, message):
    with pytest.raises(InvalidRequest, match=message):
        get_method(name, given)


def test_holding_a_method_loads_no_kernels():
    script = """
import sys
from emdex.methods import get_method
for name in ("texture", "gabor", "haar", "moments"):
    get_method(name).emphasis(2.0, True)
print(sorted({"numba", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
