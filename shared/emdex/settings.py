"""Settings from the environment. A test compares them with the table in docs/settings.md."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Secrets = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EMDEX_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    redis_url: SecretStr | None = Field(None, description="Redis of a cluster; set means cluster")
    s3_endpoint: str | None = Field(None, description="URL of the S3 server; Amazon's if unset")
    s3_region: str = Field("us-east-1", description="Region of the buckets")
    s3_ca_file: Path | None = Field(None, description="Private CA of the S3 server, as PEM")
    s3_credentials: Names = Field(["env"], description="S3 credential providers, tried in order")
    sources: Names = Field([], description="Folders and `s3://` prefixes open to HTTP callers")
    api_key: Secrets = Field([], description="Keys that may do everything")
    search_keys: Secrets = Field([], description="Keys that may only search and view")
    model_folder: Path | None = Field(None, description="Local copy of the model of `learned`")
