import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mirrorjax.mdg import best_response
from tests.mdg.games import COURNOT, cournot_mdg
from tests.reference import case


def test_optimisation_arrives_at_mirror_play():
    expected, matrices = case("cournot_flow")[1], case("cournot_equilibrium")[1]
    found = best_response(cournot_mdg(1.0), COURNOT.x0, 1, degree=8)
    least = expected.V_per_player[0, 1]
    assert found.history[0] > least + 1
    assert_allclose([found.cost, found.value], least, rtol=0, atol=1e-8)
    # The control is a function of time alone, so it is given no scores that could help it.
    control = jax.vmap(found.policy.control)(COURNOT.t[:3], np.zeros((3, 4)))
    assert_allclose(control, -(expected.y[:3] @ matrices.G + matrices.g)[:, 2:], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": 2}, "`player` must be an index from 0 to 1"),
        ({"scores": np.zeros((3, 4))}, "one game and one start"),
        ({"guess": lambda t, x: x[:2]}, "no arrays to optimise"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        best_response(cournot_mdg(1.0), **{"scores": COURNOT.x0, "player": 0} | options)
