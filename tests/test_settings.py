import re
from pathlib import Path

import pytest

from emdex.errors import InvalidRequest
from emdex.settings import Settings, read_settings

ROOT = Path(__file__).parents[1]


def documented():
    rows = re.findall(
        r"^\| `(\w+)` \|(.*?)\|(.*)\|$", (ROOT / "docs/settings.md").read_text(), re.M
    )
    return {name: (default.strip(" `"), meaning.strip()) for name, default, meaning in rows}


def test_the_table_gives_each_setting_its_default_and_meaning():
    table = documented()
    for name, field in Settings.model_fields.items():
        default = ",".join(field.default) if isinstance(field.default, list) else field.default
        assert table.get(f"EMDEX_{name.upper()}") == (str(default or ""), field.description), name


def test_the_table_has_exactly_the_variables_that_the_code_names():
    named = {f"EMDEX_{name.upper()}" for name in Settings.model_fields}
    for folder in ("shared", "services", "workers"):
        for path in (ROOT / folder).rglob("*.py"):
            named.update(re.findall(r"\bEMDEX_[A-Z0-9_]+", path.read_text()))
    assert named == {name for name in documented() if name.startswith("EMDEX_")}


def test_lists_are_split_and_trimmed_and_secrets_stay_out_of_sight(monkeypatch):
    monkeypatch.setenv("EMDEX_API_KEY", " new-secret , old-secret,")
    monkeypatch.setenv("EMDEX_REDIS_URL", "redis://:redis-secret@127.0.0.1:1/0")
    monkeypatch.setenv("EMDEX_QUEUE_DEPTH", "")
    settings = read_settings()
    assert [key.get_secret_value() for key in settings.api_key] == ["new-secret", "old-secret"]
    assert settings.queue_depth == Settings.model_fields["queue_depth"].default
    assert "-secret" not in repr(settings)


def test_a_bad_value_names_its_variable(monkeypatch):
    monkeypatch.setenv("EMDEX_QUEUE_DEPTH", "many")
    with pytest.raises(InvalidRequest, match=r"^EMDEX_QUEUE_DEPTH: .*integer"):
        read_settings()
