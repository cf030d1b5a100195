"""Settings. Each is also an environment variable: `data_dir` is STUMPWORK_DATA_DIR."""

import re
from pathlib import Path
from typing import Annotated, Literal

import joblib
import psutil
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from stumpwork.reading.options import MAX_CLASSES, Limits

_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}
_CONTAINER_MEMORY_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")  # cgroups 2 and 1


def _default_job_bytes() -> int:
    files = [Path("/sys/fs/cgroup", name) for name in _CONTAINER_MEMORY_LIMITS]
    texts = [file.read_text().strip() for file in files if file.exists()]
    limits = [psutil.virtual_memory().total, *(int(text) for text in texts if text.isdigit())]
    return int(0.8 * min(limits))


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="STUMPWORK_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65_535)
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    data_dir: Path = Path("stumpwork-data")
    database_url: str | None = Field(None, repr=False)
    store_url: str | None = None
    dask_scheduler: str | None = None
    api_key: str | None = Field(None, repr=False)
    log_format: Literal["json", "text"] | None = None
    # joblib counts cores by CPU quota and affinity, as a container needs.
    workers: int = Field(default_factory=joblib.cpu_count, ge=0, le=1024)
    max_classes: int = Field(1_000, ge=2, le=MAX_CLASSES)
    max_json_bytes: int = Field(64 * 2**20, gt=0)
    max_answer_values: int = Field(25_000_000, gt=0)
    max_heavy_calls: int = Field(2, ge=1, le=16)
    model_cache_bytes: int = Field(2**30, ge=0)
    max_queued_jobs: int = Field(1_000, ge=1)
    max_streams: int = Field(100, ge=1)
    max_job_seconds: float | None = Field(None, gt=0)
    max_job_bytes: int = Field(default_factory=_default_job_bytes, gt=0)
    max_crashes: int = Field(5, ge=1)
    lease_seconds: float = Field(15, ge=1, le=86_400)
    checkpoint_seconds: float = Field(5, gt=0)
    drain_seconds: int = Field(20, ge=0)

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return [host.strip() for host in value.split(",")] if isinstance(value, str) else value

    @field_validator("database_url")
    @classmethod
    def _is_supported(cls, value: str | None) -> str | None:
        try:
            if value is None or make_url(value).get_backend_name() in _DRIVERS:
                return value
        except ArgumentError:
            pass
        raise ValueError("use postgresql://user:password@host/name or sqlite:///path")

    @field_validator("store_url")
    @classmethod
    def _is_a_bucket(cls, value: str | None) -> str | None:
        if value is None or re.fullmatch(r"s3://[\w.-]+(/[\w.-]+)*/?", value, re.ASCII):
            return value and value.rstrip("/")
        raise ValueError(
            "use s3://bucket or s3://bucket/prefix, with credentials in AWS_* variables"
        )

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, value: str | None) -> str | None:
        if value is None or re.fullmatch(r"[!-~]+", value):
            return value
        raise ValueError("use ASCII letters, digits and punctuation, with no spaces")

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir / "scratch"

    @property
    def upload_dir(self) -> Path:
        return self.data_dir / "uploads"

    @property
    def database(self) -> URL:
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.data_dir / "stumpwork.db"))
        url = make_url(self.database_url)
        return url.set(drivername=_DRIVERS[url.get_backend_name()])
