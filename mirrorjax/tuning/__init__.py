"""Not built yet."""


def tune(*args: object, **options: object) -> None:
    raise NotImplementedError
