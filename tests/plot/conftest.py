import matplotlib
import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def _every_figure_renders_and_no_setting_changes():
    plt.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()  # raises if a name is read as mathematics
    finally:
        plt.close("all")
    assert dict(matplotlib.rcParams) == before
