"""The cookbook's jobs do what it says."""

import csv
import json
import re
import textwrap
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.brokers import Kafka, Mosquitto
from support.program import ROOT, Millrace, Process

RECIPES = ROOT / "examples/cookbook"


def start(millrace: Millrace, recipe: str, width: int = 2, **parameters: object) -> Process:
    settings = (word for name, value in parameters.items() for word in ("--set", f"{name}={value}"))
    return millrace.start(RECIPES / f"{recipe}.yaml", "--width", width, *settings)


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_page_shows_the_jobs_steps(recipe: Path) -> None:
    page = (ROOT / "docs/cookbook.md").read_text()
    [shown] = re.findall(rf"/{recipe.name}\)\n\n```yaml\n(.*?)```", page, re.DOTALL)
    assert shown == textwrap.dedent(recipe.read_text().split("  steps:\n")[1])


def test_a_device_is_reported_once_for_each_silence(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    with mosquitto.subscribe("alerts/silent") as alerts:
        start(millrace, "silent-device", mqtt=mosquitto.url, silence="2s").await_running()
        mosquitto.await_subscriptions()
        before = datetime.now(UTC)
        mosquitto.publish_each((f"devices/{name}/heartbeat", "") for name in ("a", "b", "a"))
        first = [json.loads(message.payload) for message in alerts.read_first(2)]
        mosquitto.publish("devices/b/heartbeat", ["back"])
        [again] = [json.loads(message.payload) for message in alerts.read(1)]

    assert sorted(alert["device"] for alert in first) == ["a", "b"]
    assert again["device"] == "b"
    *earlier, latest = (datetime.fromisoformat(alert["last_heard"]) for alert in [*first, again])
    assert all(before <= heard <= latest - timedelta(seconds=2) for heard in earlier)


def test_only_a_change_of_state_alerts(millrace: Millrace, mosquitto: Mosquitto) -> None:
    readings = [("a", 70), ("b", 95), ("a", 85), ("b", 99), ("a", 90), ("a", 80), ("a", 60)]
    with mosquitto.subscribe("alerts/temperature") as alerts:
        start(millrace, "state-change", mqtt=mosquitto.url).await_running()
        mosquitto.await_subscriptions()
        payloads = (json.dumps({"sensor": name, "celsius": value}) for name, value in readings)
        mosquitto.publish("plant/temperature", payloads)
        rows = [json.loads(message.payload) for message in alerts.read(3)]
    rows.sort(key=lambda row: row["sensor"])
    changes = [(row["sensor"], row["celsius"], row["hot"]) for row in rows]
    assert changes == [("a", 85, True), ("a", 80, False), ("b", 95, True)]


@pytest.mark.parametrize("width", [1, 3])
def test_a_large_payment_right_after_a_small_one_is_found(millrace: Millrace, width: int) -> None:
    rows = start(millrace, "card-testing", width).wait().rows
    found = sorted((row["card"], row["previous_amount"], row["amount"]) for row in rows)
    assert found == [("delayed", 0.1, 999), ("tested", 0.5, 720)]


def test_orders_meet_the_current_customer(millrace: Millrace, kafka: Kafka) -> None:
    topics = {name: kafka.topic(2) for name in ("orders", "customers", "enriched")}

    def change(number: int, op: str, name: str | None = None, tombstone: bool = False) -> None:
        after = name and {"id": number, "name": name, "tier": "gold"}
        event = {"before": None, "after": after, "source": {"table": "customers"}, "op": op}
        values = [json.dumps(event), *[None] * tombstone]
        kafka.produce(topics["customers"], values, key=json.dumps({"id": number}))

    def order(number: int, customer: int) -> None:
        row = {"id": number, "customer": customer, "total": 9.5}
        kafka.produce(topics["orders"], [json.dumps(row)])

    def names(count: int) -> list[str | None]:
        rows = [json.loads(m.value()) for m in kafka.read_first(topics["enriched"], count)]
        return [row["name"] for row in sorted(rows, key=lambda row: row["id"])]

    for number, name in enumerate(["Ada", "Bo", "Cy", "Di"]):
        order(number, customer=number)
        change(number, "r", name)
    change(1, "u", "Bodil")
    change(2, "d", tombstone=True)
    change(3, "d")
    start(millrace, "debezium-orders", kafka=kafka.brokers[0], **topics)
    assert names(4) == ["Ada", "Bodil", None, None]

    # The table stays live, though an order may overtake a change.
    change(0, "d", tombstone=True)
    for number in range(4, 24):
        order(number, customer=0)
        if names(number + 1)[-1] is None:
            return
    pytest.fail("the deleted customer is still there")


def test_each_vendor_gets_its_messages_unchanged(millrace: Millrace, mosquitto: Mosquitto) -> None:
    messages = {
        "acme": '{"maker":"acme","t":21.50,"id":9007199254740993}',
        "borealis": '{"header":{"serial":"B-7"},"values":[1,2]}',
        "cobalt": '[{"n":"temp","v":3}]',
        "unknown": '{"maker":{"name":"else"}}',
    }
    with mosquitto.subscribe("vendors/#") as inbox:
        running = start(millrace, "vendor-routing", mqtt=mosquitto.url)
        running.await_running()
        mosquitto.await_subscriptions()
        mosquitto.publish("gateway/uplink", ["not json", *messages.values()])
        routed = {message.topic: message.payload.decode() for message in inbox.read(4)}
    assert routed == {f"vendors/{vendor}": payload for vendor, payload in messages.items()}
    running.interrupt(status=3)
    assert [letter["record"] for letter in millrace.dead_letters("vendor-routing")] == ["not json"]


@pytest.mark.parametrize("width", [1, 3])
def test_each_window_gives_its_top_ten_in_order(millrace: Millrace, width: int) -> None:
    with (RECIPES / "views.csv").open() as file:
        views = [(row["page"], datetime.fromisoformat(row["at"])) for row in csv.DictReader(file)]
    expected = []
    for minute in range(1, 10):
        end = datetime(2027, 1, 1, 10, minute)
        counts = Counter(page for page, at in views if end - timedelta(minutes=5) <= at < end)
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:10]
        expected += [(f"{end:%FT%T}Z", n, page, count) for n, (page, count) in enumerate(ranked, 1)]

    rows = start(millrace, "top-ten", width).wait().rows
    assert [(r["window_end"], r["place"], r["page"], r["views"]) for r in rows] == expected
