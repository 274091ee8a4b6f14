"""The 2022 route: a result file goes to the organizer's bucket, under the participant's prefix."""

from evalrs.errors import EvalRSError
from evalrs.leaderboard.settings import Settings

DEFAULT_REGION = "us-west-2"


def upload_to_s3(content: bytes, *, file_name: str, settings: Settings) -> str:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    key = f"{settings['PARTICIPANT_ID']}/{file_name}"
    place = f"s3://{settings['BUCKET_NAME']}/{key}"
    try:
        client = boto3.session.Session().client(
            "s3",
            aws_access_key_id=settings["AWS_ACCESS_KEY"],
            aws_secret_access_key=settings["AWS_SECRET_KEY"],
            region_name=settings["AWS_DEFAULT_REGION"] or DEFAULT_REGION,
            endpoint_url=settings["AWS_ENDPOINT_URL"] or None,
            config=Config(
                connect_timeout=10, read_timeout=120, retries={"mode": "standard", "max_attempts": 2}
            ),
        )
        client.put_object(
            Bucket=settings["BUCKET_NAME"], Key=key, Body=content, ContentType="application/json"
        )
    except (BotoCoreError, ClientError, ValueError) as error:
        reason = " ".join(str(error).split())
        for name in ("AWS_SECRET_KEY", "AWS_ACCESS_KEY"):  # some servers quote the key back
            reason = reason.replace(settings[name], f"<{name}>")
        raise EvalRSError(
            f"Cannot upload to {place}: {reason}. Check the values in {settings.origin}."
        ) from None
    return f"Uploaded to {place}"
