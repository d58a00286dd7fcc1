import copy
import pickle

import numpy as np
import pytest
import torch

from war_env.envs.buffers import Buffers

HOLDS = {
    "array": lambda obs: obs,
    "slice of a slice": lambda obs: obs[1:][:, 2],
    "tensor": torch.from_numpy,
    "dlpack": torch.from_dlpack,
    "memoryview": memoryview,
}


@pytest.mark.parametrize("hold", HOLDS.values(), ids=HOLDS)
def test_memory_that_anything_refers_to_is_never_handed_out_again(hold):
    buffers, held = Buffers((4, 5)), []
    for number in range(8):
        obs = buffers.fresh()
        obs[:] = number
        held.append(hold(obs))
        del obs
    assert [np.unique(np.asarray(each)).tolist() for each in held] == [[n] for n in range(8)]


def test_released_memory_is_used_again_whatever_was_done_to_its_array():
    buffers = Buffers((4, 5))
    obs = buffers.fresh()
    address, obs.flags.writeable = obs.ctypes.data, False
    del obs
    again = buffers.fresh()
    assert (again.ctypes.data, again.flags.writeable) == (address, True)


def test_copies_carry_no_memory():
    buffers = Buffers((1000, 100))
    address = buffers.fresh().ctypes.data
    assert len(pickle.dumps(buffers)) < 200
    assert copy.deepcopy(buffers).fresh().ctypes.data != address
