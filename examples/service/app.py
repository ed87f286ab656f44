"""A FastAPI service whose types come from a .proto file, loaded at start-up.

Run it with: uvicorn examples.service.app:app
"""

from datetime import UTC, datetime
from pathlib import Path

from fastapi import FastAPI

import dynproto as dp

schema = dp.load(Path(__file__).with_name("orders.proto"))
Order, Receipt = schema["Order"].model, schema["Receipt"].model

app = FastAPI(title="Orders")


@app.post("/orders")
def place_order(order: Order) -> Receipt:
    total = sum(line.qty * line.unit_cents for line in order.lines)
    return Receipt(status="ACCEPTED", total_cents=total, placed_at=datetime.now(UTC))
