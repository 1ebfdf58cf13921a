"""Not built yet."""


def equilibrium(*args: object, **options: object) -> None:
    raise NotImplementedError


def quantal_response(*args: object, **options: object) -> None:
    raise NotImplementedError
