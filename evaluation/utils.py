from evalrs.compat.utils import (
    LEADERBOARD_TESTS,
    LFM_DATASET_PATH,
    TOP_K_CHALLENGE,
    decompress_zipfile,
    download_with_progress,
    get_cache_directory,
    upload_submission,
)

__all__ = [
    "LEADERBOARD_TESTS",
    "LFM_DATASET_PATH",
    "TOP_K_CHALLENGE",
    "decompress_zipfile",
    "download_with_progress",
    "get_cache_directory",
    "upload_submission",
]
