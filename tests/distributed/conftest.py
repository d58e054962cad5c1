from contextlib import closing

import pytest

import facade.distributed as dist
from tests.distributed.processes import Job, Pair


@pytest.fixture(scope="package")
def pair():
    with closing(Pair()) as processes:
        yield processes


@pytest.fixture
def job(tmp_path):
    with closing(Job(tmp_path)) as job:
        yield job


@pytest.fixture
def alone():
    """This process as a world of one."""
    dist.init_process_group("gloo", "tcp://127.0.0.1:0", rank=0, world_size=1)
    yield
    dist.destroy_process_group()
