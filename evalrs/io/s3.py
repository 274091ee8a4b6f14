"""A client for S3, whether AWS or another server speaks it."""

from typing import Any

# From 1.36 on, boto3 ends each upload over https with a checksum trailer, which many other servers refuse.
_NO_TRAILER = ("request_checksum_calculation", "response_checksum_validation")


def s3_client(region: str, endpoint_url: str, keys: tuple[str, str] | None = None) -> Any:
    """Return an S3 client. With no `keys`, boto3 looks in its usual places."""
    import boto3
    from botocore.config import Config

    checksums = {name: "when_required" for name in _NO_TRAILER if name in Config.OPTION_DEFAULTS}
    retries = {"mode": "standard", "max_attempts": 2}
    config = Config(connect_timeout=10, read_timeout=120, retries=retries, **checksums)
    session = boto3.Session(*keys or ())
    return session.client("s3", region_name=region, endpoint_url=endpoint_url or None, config=config)
