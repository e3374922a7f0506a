"""`crosstie send URL` talks to each official server, on each binding."""

import json

from harness import crosstie, samples
from harness.peers import COUNT
from harness.wire import result_parts, state


def test_text_and_data_are_printed_and_a_file_is_saved(peer, tmp_path):
    (tmp_path / "größe.png").write_bytes(samples.BYTES)
    data = json.dumps(samples.DATA)
    options = ["--data", data, "--file", "größe.png", "--output", "saved"]
    sent = crosstie.run(tmp_path, "send", peer.url, "Zoë 🚂", *options)
    assert sent.returncode == 0, sent.stderr
    text, printed = sent.stdout.split("\n", 1)
    assert text == "Zoë 🚂"
    assert json.JSONDecoder().raw_decode(printed)[0] == samples.DATA
    assert (tmp_path / "saved/größe.png").read_bytes() == samples.BYTES


def test_chunks_are_printed_as_one_text(peer, tmp_path):
    peer.release("briefly")
    sent = crosstie.run(tmp_path, "send", peer.url, "hold briefly")
    assert (sent.returncode, sent.stdout) == (0, f"{COUNT}\n"), sent.stderr


def test_a_question_is_answered_by_a_second_command(peer, tmp_path):
    asked = crosstie.run(tmp_path, "send", peer.url, "ask Qui êtes-vous?", "--json")
    assert asked.returncode == 3, asked.stdout
    task = json.loads(asked.stdout)
    assert state(task) == "INPUT_REQUIRED"

    answered = crosstie.run(tmp_path, "send", peer.url, "Zoë", "--task", task["id"], "--json")
    assert answered.returncode == 0, answered.stdout
    assert result_parts(json.loads(answered.stdout)) == [{"text": "Grüß dich, Zoë"}]
    assert peer.seen("ask Qui êtes-vous?") == ["started", "answered"]


def test_a_failure_has_its_reason(peer, tmp_path):
    sent = crosstie.run(tmp_path, "send", peer.url, "fail Kein Papier, désolé")
    assert (sent.returncode, sent.stdout) == (1, "")
    assert "Kein Papier, désolé" in sent.stderr


def test_a_direct_message_is_printed(peer, tmp_path):
    sent = crosstie.run(tmp_path, "send", peer.url, "reply Schön")
    assert (sent.returncode, sent.stdout) == (0, "Schön\n"), sent.stderr
