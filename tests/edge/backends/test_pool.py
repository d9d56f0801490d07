from unittest.mock import Mock, create_autospec

import pytest

from edge import BackendError
from edge.backends.pool import SessionPool
from edge.backends.session import Session


@pytest.fixture
def session():
    return create_autospec(Session, instance=True)


def test_an_idle_session_is_reused(session):
    pool = SessionPool(lambda: session, size=2)
    for _ in range(2):
        with pool.acquire() as acquired:
            assert acquired is session


def test_a_busy_session_is_cloned(session):
    pool = SessionPool(lambda: session, size=2)
    with pool.acquire() as first, pool.acquire() as second:
        assert (first, second) == (session, session.clone.return_value)


def test_a_failure_to_open_does_not_consume_a_slot(session):
    pool = SessionPool(Mock(side_effect=[BackendError("injected fault"), session]), size=1)
    with pytest.raises(BackendError, match="injected fault"), pool.acquire():
        pass
    with pool.acquire() as acquired:
        assert acquired is session


def test_each_session_is_closed_once(session):
    pool = SessionPool(lambda: session, size=3)
    with pool.acquire(), pool.acquire() as clone:
        pass
    pool.close()
    pool.close()
    assert (session.close.call_count, clone.close.call_count) == (1, 1)
