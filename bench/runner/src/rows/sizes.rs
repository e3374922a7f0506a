//! Crosstie alone, at sizes ten times apart. Ten times the work should take ten times as long.

use std::time::Instant;

use anyhow::ensure;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::timings::{timed, warm};
use super::{Bench, Rows};
use crate::load::{
    Client, Follower, Lister, Rpc, Streamer, TEXT_BYTES, completed_with, message, random_text,
};
use crate::servers::{Issuer, Outside, echo, output_of, tool_step};

fn text() -> String {
    random_text(fastrand::u64(..), TEXT_BYTES)
}

pub async fn parts(bench: &Bench) -> Rows {
    let mut rows = Vec::new();
    for (name, key) in [("text-part", "text"), ("file-part", "raw")] {
        let work = async |kilobytes: usize| {
            let config = json!({"agents": {"echo": {"output": "${{ input }}"}}});
            let (server, mut rpc) = bench.connect(config).await?;
            let mut content = random_text(fastrand::u64(..), kilobytes * 1000);
            if key == "raw" {
                content = BASE64_STANDARD.encode(content);
            }
            let work = async || {
                let mut message = message("");
                message["parts"][0] = Value::from_iter([(key, content.as_str())]);
                completed_with(&rpc.send(message).await?, key, content.as_str())
            };
            warm(&server, work).await
        };
        rows.push(
            bench
                .growth((name, "KB"), &[100, 1_000, 10_000], work)
                .await?,
        );
    }
    Ok(rows)
}

pub async fn callers(bench: &Bench) -> Rows {
    let issuer = Issuer::new()?;
    let work = async |count: usize| {
        let (server, mut rpc) = bench.connect(issuer.guard(echo())).await?;
        let caller = |_| {
            Ok(server
                .endpoint
                .with_header("authorization", &issuer.bearer()?))
        };
        let callers: Vec<_> = (0..count).map(caller).collect::<anyhow::Result<_>>()?;
        let work = async {
            for caller in &callers {
                rpc.0.address(caller);
                rpc.echo(message(&text())).await?;
            }
            Ok(())
        };
        timed(&server, work).await
    };
    Ok(vec![
        bench
            .growth(("callers", "tokens"), &[200, 2_000], work)
            .await?,
    ])
}

pub async fn workflow(bench: &Bench) -> Rows {
    const SIZES: &[usize] = &[10, 100, 1_000];
    // Each step passes on the result of the one before.
    let config = |count: usize, last: Option<Value>| {
        let steps = (1..=count).map(|number| {
            let mut step = match number {
                1 => tool_step("input.text"),
                _ => tool_step(&format!("steps.s{}.text", number - 1)),
            };
            step["id"] = format!("s{number}").into();
            step
        });
        let mut config = bench
            .servers
            .with_tool("write", steps.chain(last).collect());
        config["agents"]["echo"]["output"] = format!("${{{{ steps.s{count}.text }}}}").into();
        config
    };
    let run = async |count| {
        let (server, mut rpc) = bench.connect(config(count, None)).await?;
        warm(&server, async || rpc.echo(message(&text())).await.map(drop)).await
    };
    let replay = async |count| {
        let asking = config(count, Some(json!({"ask": "Go on?"})));
        let (server, mut rpc) = bench.connect(asking).await?;
        let (text, mut answer) = (text(), message("Yes"));
        answer["taskId"] = server.explain(rpc.start_waiting(&text).await)?;
        let work = async { completed_with(&rpc.send(answer).await?, "text", text) };
        timed(&server, work).await
    };
    Ok(vec![
        bench.growth(("workflow", "steps"), SIZES, run).await?,
        bench.growth(("replay", "steps"), SIZES, replay).await?,
    ])
}

pub async fn each(bench: &Bench) -> Rows {
    let work = async |count: usize| {
        let each =
            json!({"id": "all", "each": "${{ input.data.items }}", "steps": [tool_step("item")]});
        let mut config = bench.servers.with_tool("read", vec![each]);
        config["agents"]["echo"]["output"] = "${{ steps.all.data.map(it, it.text) }}".into();
        let (server, mut rpc) = bench.connect(config).await?;
        let mut send = async |count| {
            let items: Value = (0..count).map(|_| text()).collect();
            let mut message = message("");
            message["parts"][0] = json!({"data": {"items": items}});
            completed_with(&rpc.send(message).await?, "data", items)
        };
        timed(&server, send(1)).await?;
        timed(&server, send(count)).await
    };
    Ok(vec![
        bench
            .growth(("each", "items"), &[1_000, 10_000], work)
            .await?,
    ])
}

pub async fn context(bench: &Bench) -> Rows {
    let outside = Outside::start().await?;
    let model = json!({"models": {"main": outside.model()}, "agents": {"echo": {"model": "main"}}});
    let mut rows = Vec::new();
    for (name, config) in [("context", echo()), ("context-model", model)] {
        let work = async |turns: usize| {
            let (server, mut rpc) = bench.connect(config.clone()).await?;
            timed(&server, rpc.echo(message("first"))).await?;
            let work = async {
                for _ in 0..turns {
                    let mut message = message(text().trim());
                    message["contextId"] = "long".into();
                    rpc.echo(message).await?;
                }
                let filter = json!({"contextId": "long"});
                let mut lister = Lister::open(&server.endpoint, filter, turns..=turns).await?;
                lister.once().await
            };
            timed(&server, work).await
        };
        rows.push(bench.growth((name, "turns"), &[100, 1_000], work).await?);
    }
    Ok(rows)
}

pub async fn chunks(bench: &Bench) -> Rows {
    let outside = Outside::start().await?;
    let work = async |chunks| {
        let server = bench.servers.crosstie(outside.streaming())?;
        let follower = Follower::open(&server.endpoint, false).await?;
        let mut streamer = Streamer { follower, chunks };
        warm(&server, async || streamer.once().await).await
    };
    Ok(vec![
        bench
            .growth(("chunks", "chunks"), &[10_000, 100_000], work)
            .await?,
    ])
}

pub async fn vote(bench: &Bench) -> Rows {
    let members = ["a", "b", "c", "d", "e"];
    let vote = json!({"decide": {"among": members, "rule": "unanimous", "otherwise": "fail"}});
    let mut config = json!({"agents": {"echo": {"steps": [vote]}}});
    for member in members {
        config["agents"][member] = echo()["agents"]["echo"].take();
    }
    let work = async |votes: usize| {
        let (server, mut rpc) = bench.connect(config.clone()).await?;
        let work = async {
            for _ in 0..votes {
                rpc.echo(message(&text())).await?;
            }
            Ok(())
        };
        timed(&server, work).await
    };
    Ok(vec![
        bench.growth(("vote", "votes"), &[30, 300], work).await?,
    ])
}

pub async fn model_loop(bench: &Bench) -> Rows {
    let outside = Outside::start().await?;
    let work = async |turns: usize| {
        let mut config = bench.servers.with_tool("read", Vec::new());
        config["agents"]["echo"] = json!({"model": "main", "tools": ["bench.echo"]});
        config["models"] = json!({"main": outside.model()});
        config["limits"] = json!({"model_turns": turns});
        let (server, mut rpc) = bench.connect(config).await?;
        let work = async || rpc.echo(message(&turns.to_string())).await.map(drop);
        warm(&server, work).await
    };
    Ok(vec![
        bench
            .growth(("model-loop", "turns"), &[10, 100], work)
            .await?,
    ])
}

pub async fn webhooks(bench: &Bench) -> Rows {
    let work = async |tasks: usize| {
        let (outside, mut config) = (Outside::start().await?, echo());
        config["server"] = json!({"allow_addresses": ["127.0.0.1"]});
        let (server, mut rpc) = bench.connect(config).await?;
        let hooked = json!({"taskPushNotificationConfig": {"url": outside.webhook()}});
        let mut send = async |count, in_all| {
            for _ in 0..count {
                let text = text();
                let params = json!({"message": message(&text), "configuration": hooked});
                let sent = rpc.call("SendMessage", params).await?;
                completed_with(&sent["task"], "text", text)?;
            }
            outside.told_of(in_all).await
        };
        timed(&server, send(1, 1)).await?;
        timed(&server, send(tasks, tasks + 1)).await
    };
    Ok(vec![
        bench
            .growth(("webhooks", "tasks"), &[100, 1_000], work)
            .await?,
    ])
}

pub async fn agents(bench: &Bench) -> Rows {
    const SIZES: &[usize] = &[10, 100, 1_000];
    // Each has a step, so there are expressions to compile and names to look up.
    let config = |count: usize| {
        let mut config = echo();
        for number in 1..count {
            config["agents"][format!("agent-{number}")] = json!({
                "description": text(),
                "steps": [{"id": "it", "agent": "echo", "with": "${{ input.text }}"}],
                "output": format!("${{{{ steps.it.text + ' {number}' }}}}"),
            });
        }
        config
    };
    let serve = async |count| {
        let mut server = bench.servers.crosstie(config(count))?;
        let start = server.restart()?;
        let mut rpc = Rpc::open(&server.endpoint).await?;
        timed(&server, rpc.echo(message("first"))).await?;
        Ok(start.elapsed())
    };
    let mut rows = vec![bench.growth(("serve", "agents"), SIZES, serve).await?];
    let commands: [(_, &[_], _); 3] = [
        ("cli-check", &["check"], ""),
        ("cli-send", &["send", "echo", "hello"], "hello"),
        ("cli-version", &["--version"], "crosstie"),
    ];
    for (name, args, start_of_output) in commands {
        let work = async |count| {
            let server = bench.servers.crosstie(config(count))?;
            let start = Instant::now();
            let output = output_of(bench.servers.command(args).current_dir(server.folder()))?;
            ensure!(output.starts_with(start_of_output), "it printed {output}");
            Ok(start.elapsed())
        };
        // The version depends on no file.
        let sizes = if name == "cli-version" {
            &SIZES[..1]
        } else {
            SIZES
        };
        rows.push(bench.growth((name, "agents"), sizes, work).await?);
    }
    Ok(rows)
}
