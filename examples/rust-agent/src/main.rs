//! Takes an order for desks. Run it in this folder with `cargo run`, and then:
//!
//! ```sh
//! crosstie send desks --data '{"count": 3}'
//! ```

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crosstie::{Agent, Context, Error, Json, Result, ServeError, Server};
use serde::{Deserialize, Serialize};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Order {
    count: u32,
}

#[derive(Deserialize)]
struct Price {
    euros: u64,
}

#[derive(Serialize)]
struct Receipt {
    number: u128,
    euros: u64,
}

async fn desks(task: Context) -> Result<Json<Receipt>> {
    let order: Order = task.input().data()?;
    if order.count == 0 {
        return Err(Error::reject("order at least one desk"));
    }

    // The clock differs on every run, so it is read in a step.
    let now = async { Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros()) };
    let number = task.step("order number", now).await?;

    task.status("Getting a price");
    let Price { euros } = task.delegate("pricing", Json(order)).await?.data()?;

    // While it waits the task is only rows, and the server may stop.
    let question = task.ask(format!("Order {number} costs €{euros}. Go ahead?"));
    match task.timeout(DAY, question).await? {
        Some(answer) if answer.text().trim() == "yes" => Ok(Json(Receipt { number, euros })),
        _ => Err(Error::fail("the order was not confirmed")),
    }
}

fn main() -> Result<(), ServeError> {
    Server::from_file("crosstie.yaml")
        .agent(Agent::new("desks", desks).description("Takes an order for desks"))
        .run()
}
