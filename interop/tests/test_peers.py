"""We delegate to each official server, on each binding."""

import signal

import pytest

from harness import samples, wire
from harness.crosstie import serving
from harness.peers import COUNT
from harness.process import until
from harness.wire import message, result_parts, state, status_text


def configuration(peer):
    return {"peers": {"far": {"url": peer.url}}, "agents": {"front": {"steps": [{"agent": "far"}]}}}


@pytest.fixture(scope="module")
def front(peer, tmp_path_factory):
    """The URL of an agent that hands every message to the peer."""
    with serving(tmp_path_factory.mktemp("crosstie"), configuration(peer)) as server:
        yield server.agent_url("front")


def send(url, content, task=None):
    return wire.settled(url, wire.start(url, message(content, task)))


def held(url, name):
    """A task that shows the progress of the peer, which waits to be released."""
    task = wire.start(url, message(f"hold {name}"))

    def shows_progress():
        now = wire.get(url, task)
        assert state(now) in ("SUBMITTED", "WORKING"), now["status"]
        return status_text(now["status"]) == name

    until("the peer's progress", shows_progress)
    return task


def test_parts_of_every_kind_go_there_and_back(front):
    assert result_parts(send(front, samples.PARTS)) == samples.PARTS


def test_progress_shows_and_chunks_are_joined(peer, front):
    task = held(front, "zähle")
    peer.release("zähle")
    assert result_parts(wire.settled(front, task)) == [{"text": COUNT}]


def test_a_question_is_answered_through_our_task(peer, front):
    task = send(front, "ask Wie heißt du?")
    assert state(task) == "INPUT_REQUIRED"
    assert status_text(task["status"]) == "Peer `far` asks: Wie heißt du?"
    assert result_parts(send(front, "Zoë", task)) == [{"text": "Grüß dich, Zoë"}]
    assert peer.seen("ask Wie heißt du?") == ["started", "answered"]


def test_a_failure_has_its_reason(front):
    task = send(front, "fail Kein Papier, désolé")
    assert state(task) == "FAILED"
    assert "Kein Papier, désolé" in status_text(task["status"])


def test_a_direct_message_is_the_result(front):
    assert result_parts(send(front, "reply Schön")) == [{"text": "Schön"}]


def test_a_cancel_reaches_a_peer_at_work(peer, front):
    assert state(wire.cancel(front, held(front, "forever"))) == "CANCELED"
    until("the cancel", lambda: peer.seen("hold forever") == ["started", "canceled"])


def test_a_cancel_reaches_a_peer_that_asks(peer, front):
    assert state(wire.cancel(front, send(front, "ask Still there?"))) == "CANCELED"
    until("the cancel", lambda: peer.seen("ask Still there?") == ["started", "canceled"])


def test_after_a_kill_the_peer_has_each_task_once(peer, tmp_path):
    with serving(tmp_path, configuration(peer), stop=signal.SIGKILL) as server:
        front = server.agent_url("front")
        early, late = held(front, "early"), held(front, "late")
        asking = send(front, "ask Who survives?")

    peer.release("early")
    with serving(tmp_path, configuration(peer)) as server:
        front = server.agent_url("front")
        assert result_parts(wire.settled(front, early)) == [{"text": COUNT}]
        assert result_parts(send(front, "Zoë", asking)) == [{"text": "Grüß dich, Zoë"}]
        assert state(wire.get(front, late)) == "WORKING"
        peer.release("late")
        assert result_parts(wire.settled(front, late)) == [{"text": COUNT}]
        assert server.inbox() == []

    assert peer.seen("hold early") == peer.seen("hold late") == ["started"]
    assert peer.seen("ask Who survives?") == ["started", "answered"]
