"""Which model `learned` runs, and where its weights come from."""

import hashlib
from pathlib import Path

from emdex.errors import MethodUnavailable
from emdex.paths import expanded
from emdex.settings import Settings

MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILE = "model.safetensors"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"


def verified_weights() -> Path:
    """The file of weights, from the model folder if one is set, else from the hub or its cache."""
    folder = Settings().model_folder
    path = _from_hub() if folder is None else expanded(folder) / _FILE
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MethodUnavailable(
            f"cannot read the weights of {MODEL} at {path}: {error.strerror}"
        ) from error
    if digest != _SHA256:
        raise MethodUnavailable(
            f"{path} is damaged, or is not revision {REVISION} of {MODEL}: "
            "delete it and download it again"
        )
    return path


def _from_hub() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        # A commit's file cannot change, so the client serves a cached one without a request.
        return Path(hf_hub_download(MODEL, _FILE, revision=REVISION))
    except Exception as error:  # the client's own errors, its HTTP library's and the disk's
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise MethodUnavailable(
            f"cannot download {MODEL} from the Hugging Face hub ({reason}): "
            f"set EMDEX_MODEL_FOLDER to a folder that holds its {_FILE}"
        ) from error
