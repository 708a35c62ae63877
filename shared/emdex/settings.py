"""Settings from the environment. A test compares them with the table in docs/settings.md."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from emdex.errors import InvalidRequest
from emdex.schema.base import Name


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Secrets = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class CollectionKey(BaseModel, frozen=True):
    key: SecretStr
    access: Literal["view", "manage"]
    collections: frozenset[Name]


def _collection_key(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        key, access, names = (field.strip() for field in value.rsplit(":", 2))
        fields = {"access": access, "collections": [name.strip() for name in names.split("+")]}
        return CollectionKey.model_validate({"key": key or None, **fields})
    except ValueError:  # whose message could repeat the key
        raise ValueError("write KEY:view:NAME or KEY:manage:NAME, with + between names") from None


CollectionKeys = Annotated[
    list[Annotated[CollectionKey, BeforeValidator(_collection_key)]],
    NoDecode,
    BeforeValidator(_split),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EMDEX_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    redis_url: SecretStr | None = Field(None, description="Redis of a cluster; set means cluster")
    redis_sentinels: Names = Field(
        [], description="`host:port` of Sentinels; the URL's host is then the master's name"
    )
    redis_sentinel_password: SecretStr | None = Field(None, description="Password of the Sentinels")
    index_url: str | None = Field(
        None, description="`s3://bucket/prefix` for a cluster's signatures; in Redis if unset"
    )
    cache_folder: Path | None = Field(
        None, description="Local copies of that bucket's blobs; the user's cache folder if unset"
    )
    cache_mb: int = Field(10_000, ge=1, description="Most that this folder keeps")
    s3_endpoint: str | None = Field(None, description="URL of the S3 server; Amazon's if unset")
    s3_region: str | None = Field(None, description="Region of the buckets")
    s3_ca_file: Path | None = Field(None, description="Private CA of the S3 server, as PEM")
    s3_credentials: Names = Field(["env"], description="S3 credential providers, tried in order")
    sources: Names = Field([], description="Folders and `s3://` prefixes open to HTTP callers")
    api_key: Secrets = Field([], description="Keys that may do everything")
    search_keys: Secrets = Field([], description="Keys that may only search and view")
    collection_keys: CollectionKeys = Field(
        [], description="Keys for named collections, as `KEY:view:rugs+tiles` or `KEY:manage:rugs`"
    )
    token: SecretStr | None = Field(
        None, description="Token of a gateway without a key; a new one at each start if unset"
    )
    hosts: Names = Field([], description="Host names, besides loopback, of a gateway without a key")
    queue_depth: int = Field(48, ge=1, description="Searches a gateway holds before it answers 429")
    max_upload_mb: int = Field(100, ge=1, description="Largest request body, imports aside")
    query_jobs_mb: int = Field(128, ge=1, description="Most that one key's query jobs may store")
    cores: int | None = Field(None, ge=1, description="Cores to index and search on; all if unset")
    model_folder: Path | None = Field(None, description="Local copy of the models of `learned`")

    @field_validator("collection_keys")
    @classmethod
    def _each_once(cls, limited: list[CollectionKey], info: ValidationInfo) -> list[CollectionKey]:
        keys = [entry.key for entry in limited]
        others = [*info.data.get("api_key", ()), *info.data.get("search_keys", ())]
        if len(set(keys) - set(others)) < len(keys):
            raise ValueError(
                "a key is given twice, here or in another setting, so its limit is unclear"
            )
        return limited

    @field_validator("index_url")
    @classmethod
    def _is_a_bucket(cls, url: str | None) -> str | None:
        if url is not None and not url.lower().startswith("s3://"):
            raise ValueError("write s3://bucket or s3://bucket/prefix")
        return url

    @field_validator("token")
    @classmethod
    def _fits_an_address(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not re.fullmatch(r"[\w.-]+", token.get_secret_value(), re.ASCII):
            raise ValueError("a token has only ASCII letters, digits and . _ -")
        return token

    @property
    def keys(self) -> list[SecretStr]:
        """Of every kind, the strongest first."""
        return [*self.api_key, *self.search_keys, *(entry.key for entry in self.collection_keys)]

    @property
    def usable_cores(self) -> int:
        from loky import cpu_count  # heeds affinity and a container's quota

        return self.cores or int(cpu_count())


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        raise InvalidRequest(f"EMDEX_{str(fault['loc'][0]).upper()}: {message}") from None
