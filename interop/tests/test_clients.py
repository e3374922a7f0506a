"""Each official client, on each binding, calls our agents."""

import uuid

import pytest

from harness import samples, sdks, webhook
from harness.clients import Client, Refusal
from harness.crosstie import serving
from harness.process import until
from harness.wire import message, progress, result_parts, settled, state, status_text

QUESTION = "Wie heißt du? 名前は"
GREETING = [{"text": "Grüß dich, Zoë 🚂"}]
CONFIGURATION = {
    # With comments this frequent, every client meets some between the events of a subscription.
    "server": {"allow_addresses": ["127.0.0.1/32"], "keep_alive": "5ms"},
    "agents": {
        # First, so that a client which loses the agent's name on the way meets this one.
        "refuse": {"steps": [{"reject": "Heute nicht, désolé"}]},
        "echo": {"output": "${{ input }}"},
        "greet": {
            "steps": [
                {"agent": "echo", "status": "Überlege…"},
                {"id": "name", "ask": QUESTION},
            ],
            "output": "Grüß dich, ${{ steps.name.text }}",
        },
    },
}

in_1_0 = pytest.mark.parametrize(
    "client",
    [(sdk, binding) for sdk, binding in sdks.SPOKEN if sdk != "python_0_3"],
    ids="-".join,
    indirect=True,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("crosstie"), CONFIGURATION) as server:
        yield server


@pytest.fixture(scope="module")
def relays(tmp_path_factory):
    with (
        sdks.running("python_1", "client", tmp_path_factory.mktemp("client")) as python_1,
        sdks.running("python_0_3", "client", tmp_path_factory.mktemp("client")) as python_0_3,
        sdks.running("javascript", "client", tmp_path_factory.mktemp("client")) as javascript,
    ):
        yield {"python_1": python_1, "python_0_3": python_0_3, "javascript": javascript}


@pytest.fixture(params=sdks.SPOKEN, ids="-".join)
def client(request, relays):
    sdk, binding = request.param
    return Client(sdk, binding, relays[sdk])


@pytest.fixture
def greet(server):
    return server.agent_url("greet")


@pytest.fixture
def receiver():
    with webhook.receiving() as receiver:
        yield receiver


def send(client, url, content, task=None, **configuration):
    params = {"message": message(content, task), "configuration": configuration}
    return client.call("send", url, **params)["task"]


def streamed_parts(events):
    updates = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
    return [part for update in updates for part in update["artifact"]["parts"]]


def test_parts_of_every_kind_go_there_and_back(server, client):
    url = server.agent_url("echo")
    task = send(client, url, samples.PARTS)
    assert result_parts(task) == samples.PARTS
    assert client.call("get", url, id=task["id"]) == task
    # Read without the SDK too, which could undo on the way back what was damaged on the way there.
    assert result_parts(settled(url, task)) == samples.PARTS

    events = list(client.events("stream", url, message=message(samples.PARTS)))
    assert streamed_parts(events) == samples.PARTS


def test_a_question_is_answered(client, greet):
    task = send(client, greet, "Hallo")
    assert (state(task), status_text(task["status"])) == ("INPUT_REQUIRED", QUESTION)

    done = send(client, greet, "Zoë 🚂", task)
    assert (done["id"], done["contextId"]) == (task["id"], task["contextId"])
    assert result_parts(done) == GREETING
    [last] = client.call("get", greet, id=task["id"], historyLength=1)["history"]
    assert (last["role"], last["parts"]) == ("ROLE_USER", [{"text": "Zoë 🚂"}])


def test_a_stream_ends_at_the_question_and_the_next_at_the_result(client, greet):
    first = list(client.events("stream", greet, message=message("Hallo")))
    task, question = first[0]["task"], first[-1]["statusUpdate"]
    assert progress(first) == ["Überlege…"]
    assert (state(question), status_text(question["status"])) == ("INPUT_REQUIRED", QUESTION)

    second = list(client.events("stream", greet, message=message("Zoë 🚂", task)))
    assert second[0]["task"]["id"] == task["id"]
    assert streamed_parts(second) == GREETING
    assert state(second[-1]["statusUpdate"]) == "COMPLETED"


def test_a_send_need_not_wait(client, greet):
    task = send(client, greet, "Hallo", returnImmediately=True)
    assert state(task) in ("SUBMITTED", "WORKING")
    assert state(settled(greet, task)) == "INPUT_REQUIRED"


def test_a_subscription_sees_the_next_turn(client, greet):
    task = send(client, greet, "Hallo")
    subscription = client.events("subscribe", greet, id=task["id"])
    assert next(subscription)["task"]["status"] == task["status"]

    send(client, greet, "Zoë 🚂", task)
    events = list(subscription)
    assert streamed_parts(events) == GREETING
    assert state(events[-1]["statusUpdate"]) == "COMPLETED"


def test_a_cancel_ends_the_task_and_its_subscription(client, greet):
    task = send(client, greet, "Hallo")
    subscription = client.events("subscribe", greet, id=task["id"])
    next(subscription)

    assert state(client.call("cancel", greet, id=task["id"])) == "CANCELED"
    assert [state(event["statusUpdate"]) for event in subscription] == ["CANCELED"]
    with pytest.raises(Refusal, match=r"^TaskNotCancelableError"):
        client.call("cancel", greet, id=task["id"])
    with pytest.raises(Refusal, match=r"^UnsupportedOperationError"):
        send(client, greet, "Zoë", task)


@in_1_0
def test_tasks_are_listed_by_page_and_by_state(client, greet):
    context = str(uuid.uuid4())
    tasks = [
        client.call("send", greet, message=message("Hallo") | {"contextId": context})["task"]
        for _ in range(3)
    ]
    done = send(client, greet, "Zoë 🚂", tasks[-1])

    def listed(**filters):
        return client.call("list", greet, contextId=context, **filters)

    first = listed(pageSize=2)
    rest = listed(pageSize=2, pageToken=first["nextPageToken"])
    assert (first["totalSize"], len(first["tasks"]), rest.get("nextPageToken")) == (3, 2, None)
    ids = [task["id"] for task in first["tasks"] + rest["tasks"]]
    assert ids == [task["id"] for task in reversed(tasks)]
    [completed] = listed(status="TASK_STATE_COMPLETED", includeArtifacts=True)["tasks"]
    assert (completed["id"], result_parts(completed)) == (done["id"], GREETING)


def test_a_rejection_has_its_reason(server, client):
    task = send(client, server.agent_url("refuse"), "Hallo")
    assert (state(task), status_text(task["status"])) == ("REJECTED", "Heute nicht, désolé")


@pytest.mark.parametrize("operation", ["get", "cancel", "subscribe", "send", "stream"])
def test_a_missing_task_is_the_sdks_own_error(client, greet, operation):
    answer = {"message": message("Zoë") | {"taskId": "missing"}}
    params = answer if operation in ("send", "stream") else {"id": "missing"}
    with pytest.raises(Refusal, match=r"^TaskNotFoundError"):
        client.call(operation, greet, **params)


def hook(receiver):
    authentication = {"scheme": "Bearer", "credentials": "sesame"}
    return {"url": receiver.url, "token": "ticket", "authentication": authentication}


def assert_notified_of_the_greeting(client, receiver, task):
    def ended():
        events = [client.parse_notification(each.body) for each in list(receiver.received)]
        holders = [held for event in events for held in event.values() if "status" in held]
        return events if holders and state(holders[-1]) == "COMPLETED" else None

    events = until("the last notification", ended)
    # A webhook of 0.3 gets the whole task each time.
    is_old = client.sdk == "python_0_3"
    assert (result_parts(events[-1]["task"]) if is_old else streamed_parts(events)) == GREETING
    held = [held for event in events for held in event.values()]
    assert {each.get("taskId") or each["id"] for each in held} == {task["id"]}
    for notification in receiver.received:
        assert notification.headers["Authorization"] == "Bearer sesame"
        assert notification.headers["X-A2A-Notification-Token"] == "ticket"


def test_a_webhook_is_set_on_a_task(client, greet, receiver):
    task = send(client, greet, "Hallo")
    stored = client.call("set_webhook", greet, taskId=task["id"], id="mine", **hook(receiver))
    assert (stored["taskId"], stored["id"], stored["url"]) == (task["id"], "mine", receiver.url)
    read = client.call("get_webhook", greet, taskId=task["id"], id="mine")
    assert read["url"] == receiver.url
    assert "sesame" not in str(read)

    send(client, greet, "Zoë 🚂", task)
    assert_notified_of_the_greeting(client, receiver, task)


def test_a_webhook_comes_with_the_message(client, greet, receiver):
    task = send(client, greet, "Hallo", taskPushNotificationConfig=hook(receiver))
    send(client, greet, "Zoë 🚂", task)
    assert_notified_of_the_greeting(client, receiver, task)
