"""Not built yet."""


def congestion(*args: object, **options: object) -> None:
    raise NotImplementedError


def routing(*args: object, **options: object) -> None:
    raise NotImplementedError


def braess(*args: object, **options: object) -> None:
    raise NotImplementedError


def RoadNetwork(*args: object, **options: object) -> None:
    raise NotImplementedError


def RoutingGame(*args: object, **options: object) -> None:
    raise NotImplementedError
