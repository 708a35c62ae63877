"""Settings from the environment. A test compares them with the table in docs/settings.md."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from emdex.errors import InvalidRequest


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
    redis_sentinels: Names = Field(
        [], description="`host:port` of Sentinels; the URL's host is then the master's name"
    )
    redis_sentinel_password: SecretStr | None = Field(None, description="Password of the Sentinels")
    s3_endpoint: str | None = Field(None, description="URL of the S3 server; Amazon's if unset")
    s3_region: str | None = Field(None, description="Region of the buckets")
    s3_ca_file: Path | None = Field(None, description="Private CA of the S3 server, as PEM")
    s3_credentials: Names = Field(["env"], description="S3 credential providers, tried in order")
    sources: Names = Field([], description="Folders and `s3://` prefixes open to HTTP callers")
    api_key: Secrets = Field([], description="Keys that may do everything")
    search_keys: Secrets = Field([], description="Keys that may only search and view")
    hosts: Names = Field([], description="Host names, besides loopback, of a gateway without a key")
    queue_depth: int = Field(48, ge=1, description="Searches a gateway holds before it answers 429")
    max_upload_mb: int = Field(100, ge=1, description="Largest request body, imports aside")
    query_jobs_mb: int = Field(128, ge=1, description="Most that one key's query jobs may store")
    cores: int | None = Field(None, ge=1, description="Cores to index and search on; all if unset")
    model_folder: Path | None = Field(None, description="Local copy of the model of `learned`")

    @property
    def usable_cores(self) -> int:
        from loky import cpu_count  # heeds affinity and a container's quota

        return self.cores or int(cpu_count())


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(f"EMDEX_{str(fault['loc'][0]).upper()}: {fault['msg']}") from None
