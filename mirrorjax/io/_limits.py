"""The largest files that are read."""

MOST_PAYOFFS = 4_000_000
MOST_TEXT_BYTES = 32_000_000


def check_count(count: int) -> None:
    """Raise if a table has too many entries."""
    if count > MOST_PAYOFFS:
        raise ValueError(
            f"the table has {count:,} entries, and at most {MOST_PAYOFFS:,} are read. Load it "
            "yourself, and pass it to `mj.games.zero_sum`."
        )
