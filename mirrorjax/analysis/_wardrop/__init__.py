"""Not built yet."""


def wardrop(*args: object, **options: object) -> None:
    raise NotImplementedError
