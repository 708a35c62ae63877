"""Which networks `learned` runs, and where their weights come from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from emdex.errors import MethodUnavailable
from emdex.paths import expanded
from emdex.settings import Settings

CELL, PATCH = 16, 14  # the pixels along a cell of ConvNeXt, and along a patch of DINOv2
_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    name: str  # on the Hugging Face hub
    revision: str
    sha256: str
    in_folder: str  # the path of its weights, below EMDEX_MODEL_FOLDER


DINOV2 = Model(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    _FILE,
)
CONVNEXT = Model(
    "timm/convnext_atto.d2_in1k",
    "435c0a8d02d5b872e90c8cde36887465982cb399",
    "0f70bc49f1896c8c15af857d2d1d418abfaf097a62b4e29a35e6e65b752f5953",
    f"convnext/{_FILE}",
)


def verified_weights(model: Model) -> Path:
    """The file of weights, from the model folder if one is set, else from the hub or its cache."""
    folder = Settings().model_folder
    path = _from_hub(model) if folder is None else expanded(folder) / model.in_folder
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MethodUnavailable(
            f"cannot read the weights of {model.name} at {path}: {error.strerror}"
        ) from error
    if digest != model.sha256:
        raise MethodUnavailable(
            f"{path} is damaged, or is not revision {model.revision} of {model.name}: "
            "delete it and download it again"
        )
    return path


def _from_hub(model: Model) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        # A commit's file cannot change, so the client serves a cached one without a request.
        return Path(hf_hub_download(model.name, _FILE, revision=model.revision))
    except Exception as error:  # the client's own errors, its HTTP library's and the disk's
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise MethodUnavailable(
            f"cannot download {model.name} from the Hugging Face hub ({reason}): "
            f"set EMDEX_MODEL_FOLDER to a folder that holds its weights as {model.in_folder}"
        ) from error
