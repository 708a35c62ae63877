import csv
import json

import pytest
from PIL import Image

import emdex
from emdex.errors import InvalidRequest
from emdex.evaluation import evaluate
from emdex_services.cli.notation import method_choice
from tests.evaluation.conftest import command, indexed
from tests.pictures import png, texture


def run(data, *arguments):
    return command("evaluate", "trial", "--data", data, *arguments)


def test_json_csv_and_picture_hold_the_library_figures(muddled, data, tmp_path):
    methods = ["--method", "haar", "--method", "haar=1,moments=2"]
    files = ["--csv", tmp_path / "out.csv", "--plot", tmp_path / "out.png"]
    printed = json.loads(run(data, "--json", "-k", 3, *methods, *files))
    report = evaluate(muddled, ["haar", {"haar": 1, "moments": 2}], cutoff=3)
    assert printed == report.model_dump()
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["method"], row["class"]): row for row in csv.DictReader(file)}
    assert len(rows) == 2 * 5
    assert float(rows["haar", ""]["precision"]) == report.methods[0].precision
    assert float(rows["haar=1,moments=2", "c"]["recall"]) == report.methods[1].classes[3].recall
    with Image.open(tmp_path / "out.png") as picture:
        assert picture.format == "PNG"


def test_the_report_states_its_limits_and_ends_with_weights_to_paste(muddled, data):
    printed = run(data, "--fit", "--queries", 12, "--depth", 15, "--seed", 3)
    for fact in ("sample of 12", "seed 3", "first 15 hits", "mAP@15", "fitted to 6 queries"):
        assert fact in printed
    option, value = printed.split()[-2:]
    fit = evaluate(muddled, fit=True, queries=12, depth=15, seed=3).fit
    assert (option, method_choice(value)) == ("--method", fit.weights)


def test_class_names_act_on_neither_terminal_nor_spreadsheet(tmp_path):
    names = ("=1+1", "\x1b[31mred")
    files = {f"{name}/{n}.png": png(texture("dots", n, 32)) for name in names for n in range(2)}
    with emdex.open(tmp_path / "data") as library:
        indexed(library, tmp_path / "source", files, ["haar"])
    assert r"\x1b[31mred" in run(tmp_path / "data")
    assert '"\'=1+1"' in run(tmp_path / "data", "--csv", "-")


@pytest.mark.parametrize(("option", "name"), [("--plot", "out.doc"), ("--csv", "none/out.csv")])
def test_a_bad_file_name_is_refused_before_any_work(tmp_path, option, name):
    with pytest.raises(InvalidRequest, match=name):
        run(tmp_path / "no library", option, tmp_path / name)
