import re

import numpy as np
import pytest

from mirrorjax.io import read_tntp
from tests.io.samples import NET, TRIPS


@pytest.fixture
def read(tmp_path):
    def read(net=NET, trips=TRIPS, **options):
        (tmp_path / "net.tntp").write_bytes(net.encode())
        (tmp_path / "trips.tntp").write_bytes(trips.encode())
        return read_tntp(tmp_path / "net.tntp", str(tmp_path / "trips.tntp"), **options)

    return read


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.lower,
        str.upper,
        str.strip,
        lambda x: "\ufeff~ saved on Windows\r\n" + x.replace("\n", "\r\n\r\n"),
        lambda x: x.replace("\t", " ").replace(";", ""),
        lambda x: x.replace(" : ", ":").replace(":   ", ":"),
    ],
)
def test_a_network_with_the_quirks_of_real_files(read, change):
    network = read(change(NET), change(TRIPS))
    assert network.links == ((1, 2), (2, 3), (1, 7), (7, 3), (7, 3), (7, 9))
    assert network.trips == ((1, 2), (1, 3))
    assert network.graph.terminals == {1, 2, 3}
    np.testing.assert_array_equal(network.demand, [2.5, 6])
    np.testing.assert_array_equal(network.capacity, [10, 10, 1, 2, 5, np.inf])
    np.testing.assert_array_equal(network.free_flow_time, [1, 1, 0, 4, 6, 1])
    np.testing.assert_array_equal(network.b, [0.15, 0.15, 0, 1, 0.5, 0])
    np.testing.assert_array_equal(network.power, [4, 4, 0, 1, 2.5, 0])
    np.testing.assert_array_equal(network.toll, 0)


def test_weights_on_toll_and_length(read):
    weighted = "<TOLL FACTOR> 0.02\n<DISTANCE FACTOR> 1\n" + NET
    np.testing.assert_array_equal(read(weighted).toll, [1, 1, 2, 4, 4, 5])
    np.testing.assert_array_equal(read(weighted, length_weight=0).toll, [0, 0, 0, 1, 0, 0])


def test_where_all_nodes_are_zones_they_may_be_crossed(read):
    assert not read(NET.replace("9\n<FIRST THRU NODE> 4", "3")).graph.terminals


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LINKS> 6", "LINKS> 7", "net.tntp: line 4 declares 7 links, but the file has 6"),
        ("LINKS> 6", "LINKS> 5", "line 14: after the 5 links"),
        ("LINKS> 6", "LINKS> 99999999999", "line 4: <NUMBER OF LINKS> must be from 1 to 1,000,000"),
        ("THRU", "TRU", "<FIRST THRU NODE> is missing"),
        ("<END OF METADATA>", "", "line 9: until <END OF METADATA>"),
        ("\t3\t2\t3", "\t3\t3", "line 12: a link needs 10 columns"),
        ("\t3\t2\t3", "\t3\t0\t3", "line 12: unless B or the power is 0, the capacity must be"),
        ("\t3\t2\t3", "\t3.5\t2\t3", "line 12: the head must be a whole number"),
        ("0.5\t2.5", "0,5\t2.5", "line 13: the B must be a finite number of at least 0"),
        ("0.5\t2.5", "0.5\t-2", "line 13: the power must be"),
        (
            "    3 :   6;\n",
            "",
            "trips.tntp: line 2 declares a total of 9.5, but the trips sum to 3.5",
        ),
        ("3 :   6", "8 :   6", "line 7: the trip from 1 to 8 has an end that no link touches"),
        ("3 :   6", "2 :   6", "line 7: the trip from 1 to 2 is given twice"),
        ("3 :   6", "3     6", "line 7: trips must read"),
        ("3 :   6", "3 : nan", "line 7: a demand must be"),
        ("Origin \t1", "", "line 6: trips must read"),
    ],
)
def test_errors_give_the_file_the_line_and_the_cause(read, old, new, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(NET.replace(old, new), TRIPS.replace(old, new))


def test_swapped_files(read):
    with pytest.raises(ValueError, match="Give the links first"):
        read(TRIPS, NET)
